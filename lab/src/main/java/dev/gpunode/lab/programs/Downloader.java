package dev.gpunode.lab.programs;

import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.URI;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.DigestInputStream;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.time.Duration;
import java.util.HexFormat;
import java.util.Locale;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** HTTP downloads that report progress, fail on a stall, and honour {@code HTTPS_PROXY} and {@code NO_PROXY}. */
record Downloader(Map<String, String> environment, Consumer<String> progress) {
    private static final int STALL_MILLIS = 30_000;
    private static final int SMALL_BYTES = 1 << 20;
    private static final long REPORT_NANOS = Duration.ofSeconds(2).toNanos();

    byte[] readSmall(String url) throws IOException {
        try (var body = open(url).getInputStream()) {
            return body.readNBytes(SMALL_BYTES);
        } catch (IOException e) {
            throw failure(url, e);
        }
    }

    /** On failure {@code target} may hold anything; the caller discards it. */
    void save(String url, String sha256, Path target) throws IOException {
        progress.accept("  downloading " + url);
        var digest = sha256();
        try {
            copy(open(url), digest, target);
        } catch (IOException e) {
            throw failure(url, e);
        }
        var actual = HexFormat.of().formatHex(digest.digest());
        if (!actual.equalsIgnoreCase(sha256)) {
            throw new IOException(url + " has the SHA-256 sum " + actual + ", but " + sha256 + " is published");
        }
    }

    private void copy(HttpURLConnection connection, MessageDigest digest, Path target) throws IOException {
        long expected = connection.getContentLengthLong();
        long received = 0;
        long reported = System.nanoTime();
        try (var body = new DigestInputStream(connection.getInputStream(), digest);
                var file = Files.newOutputStream(target)) {
            var buffer = new byte[1 << 16];
            for (int count = body.read(buffer); count >= 0; count = body.read(buffer)) {
                file.write(buffer, 0, count);
                received += count;
                if (System.nanoTime() - reported > REPORT_NANOS) {
                    reported = System.nanoTime();
                    progress.accept(
                            "    " + (received >> 20) + (expected < 0 ? "" : " of " + (expected >> 20)) + " MiB");
                }
            }
        }
        if (received < expected) {
            throw new IOException("cut short after " + received + " of " + expected + " bytes");
        }
    }

    private HttpURLConnection open(String url) throws IOException {
        var uri = httpUri(url);
        var connection = (HttpURLConnection) uri.toURL().openConnection(proxyFor(uri));
        connection.setConnectTimeout(STALL_MILLIS);
        connection.setReadTimeout(STALL_MILLIS);
        int status = connection.getResponseCode();
        if (status != HttpURLConnection.HTTP_OK) {
            connection.disconnect();
            throw new IOException("HTTP status " + status);
        }
        return connection;
    }

    private Proxy proxyFor(URI target) throws IOException {
        var proxy = setting(target.getScheme() + "_proxy");
        boolean exempt = Stream.of(setting("no_proxy").split(",", -1))
                .map(entry -> entry.strip().replaceFirst("^\\*?\\.", ""))
                .anyMatch(entry -> entry.equals("*") || ("." + target.getHost()).endsWith("." + entry));
        if (proxy.isBlank() || exempt) {
            return Proxy.NO_PROXY;
        }
        var uri = httpUri(proxy.contains("://") ? proxy : "http://" + proxy);
        return new Proxy(Proxy.Type.HTTP, new InetSocketAddress(uri.getHost(), uri.getPort() < 0 ? 80 : uri.getPort()));
    }

    private String setting(String name) {
        return environment.getOrDefault(name, environment.getOrDefault(name.toUpperCase(Locale.ROOT), ""));
    }

    private static URI httpUri(String text) throws IOException {
        try {
            var uri = new URI(text);
            if (uri.getHost() != null && text.matches("https?://.*")) {
                return uri;
            }
            throw new IOException("not an http or https URL");
        } catch (URISyntaxException e) {
            throw new IOException("not a URL: " + e.getReason(), e);
        }
    }

    private static IOException failure(String url, IOException cause) {
        var what = cause.getClass() == IOException.class ? cause.getMessage() : cause.toString();
        return new IOException(url + ": " + what, cause);
    }

    private static MessageDigest sha256() {
        try {
            return MessageDigest.getInstance("SHA-256");
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException("Every JDK has SHA-256", e);
        }
    }
}
