package dev.gpunode.lab.programs;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.zip.GZIPOutputStream;
import org.apache.commons.compress.archivers.tar.TarArchiveEntry;
import org.apache.commons.compress.archivers.tar.TarArchiveOutputStream;

/** The layout of the two projects' release sites, on loopback. Each program's content is "release NAME". */
final class ReleaseServer implements AutoCloseable {
    static final String ETCD_DIRECTORY =
            "etcd-v" + ReleaseInstaller.ETCD_VERSION + "-linux-" + ProgramFinder.architecture();
    static final String ETCD_RELEASE = "/etcd/v" + ReleaseInstaller.ETCD_VERSION + "/";
    static final String ETCD_ARCHIVE = ETCD_RELEASE + ETCD_DIRECTORY + ".tar.gz";

    final Map<String, byte[]> files = new ConcurrentHashMap<>();
    final Set<String> truncated = ConcurrentHashMap.newKeySet();
    final List<String> requested = new CopyOnWriteArrayList<>();
    volatile long delayMillis;
    private final HttpServer server;

    ReleaseServer() throws IOException, NoSuchAlgorithmException {
        for (var program : Installer.PROGRAMS.subList(1, Installer.PROGRAMS.size())) {
            var content = ("release " + program).getBytes(UTF_8);
            files.put(kubernetes(program), content);
            files.put(kubernetes(program) + ".sha256", sum(content).getBytes(UTF_8));
        }
        var archive = etcdArchive();
        files.put(ETCD_ARCHIVE, archive);
        var sums = "0".repeat(64) + "  etcd-darwin.zip\n" + sum(archive) + "  " + ETCD_DIRECTORY + ".tar.gz\n";
        files.put(ETCD_RELEASE + "SHA256SUMS", sums.getBytes(UTF_8));
        server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.createContext("/", this::serve);
        server.start();
    }

    static String kubernetes(String program) {
        return "/k8s/v" + Installer.KUBERNETES_VERSION + "/bin/linux/" + ProgramFinder.architecture() + "/" + program;
    }

    Map<String, String> mirrors() {
        var base = "http://127.0.0.1:" + server.getAddress().getPort();
        return Map.of(ReleaseInstaller.KUBERNETES_MIRROR, base + "/k8s/", ReleaseInstaller.ETCD_MIRROR, base + "/etcd");
    }

    @Override
    public void close() {
        server.stop(0);
    }

    private void serve(HttpExchange exchange) throws IOException {
        var path = exchange.getRequestURI().getPath();
        requested.add(path);
        try {
            Thread.sleep(delayMillis);
        } catch (InterruptedException e) {
            throw new IOException(e);
        }
        var body = files.get(path);
        exchange.sendResponseHeaders(body == null ? 404 : 200, body == null ? -1 : body.length);
        if (body != null) {
            var out = exchange.getResponseBody();
            out.write(body, 0, truncated.contains(path) ? body.length / 2 : body.length);
            out.flush();
            // Short of its length, this throws, and the server drops the connection.
            out.close();
        }
        exchange.close();
    }

    private static byte[] etcdArchive() throws IOException {
        var bytes = new ByteArrayOutputStream();
        try (var tar = new TarArchiveOutputStream(new GZIPOutputStream(bytes))) {
            for (var name : List.of("etcdctl", "etcd")) {
                var content = ("release " + name).getBytes(UTF_8);
                var entry = new TarArchiveEntry(ETCD_DIRECTORY + "/" + name);
                entry.setSize(content.length);
                tar.putArchiveEntry(entry);
                tar.write(content);
                tar.closeArchiveEntry();
            }
        }
        return bytes.toByteArray();
    }

    private static String sum(byte[] content) throws NoSuchAlgorithmException {
        return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(content));
    }
}
