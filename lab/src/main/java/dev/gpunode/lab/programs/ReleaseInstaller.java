package dev.gpunode.lab.programs;

import java.io.BufferedInputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import java.util.zip.GZIPInputStream;
import org.apache.commons.compress.archivers.tar.TarArchiveInputStream;

/** Downloads the projects' official releases, and checks each file against the SHA-256 sum published beside it. */
final class ReleaseInstaller implements Installer {
    static final String KUBERNETES_MIRROR = "GPUNODE_LAB_KUBERNETES_MIRROR";
    static final String ETCD_MIRROR = "GPUNODE_LAB_ETCD_MIRROR";
    static final String ETCD_VERSION = "3.6.4";

    private final String kubernetesBase;
    private final String etcdBase;
    private final String architecture;
    private final Downloader downloader;

    ReleaseInstaller(Map<String, String> environment, String architecture, Consumer<String> progress) {
        kubernetesBase = base(environment, KUBERNETES_MIRROR, "https://dl.k8s.io/release");
        etcdBase = base(environment, ETCD_MIRROR, "https://github.com/etcd-io/etcd/releases/download");
        this.architecture = architecture;
        downloader = new Downloader(environment, progress);
    }

    @Override
    public String description() {
        return "from the official releases";
    }

    @Override
    public void install(Path prefix) throws IOException {
        var bin = Files.createDirectories(prefix.resolve("bin"));
        installEtcd(bin.resolve(ETCD), prefix.resolveSibling("etcd.tar.gz"));
        for (var program : List.of(API_SERVER, CONTROLLER_MANAGER, SCHEDULER, KUBECTL)) {
            var url = "%s/v%s/bin/linux/%s/%s".formatted(kubernetesBase, KUBERNETES_VERSION, architecture, program);
            downloader.save(url, publishedSum(url + ".sha256", program), bin.resolve(program));
        }
        for (var program : PROGRAMS) {
            Files.setPosixFilePermissions(bin.resolve(program), PosixFilePermissions.fromString("rwxr-xr-x"));
        }
    }

    private void installEtcd(Path target, Path archive) throws IOException {
        var release = etcdBase + "/v" + ETCD_VERSION;
        var directory = "etcd-v" + ETCD_VERSION + "-linux-" + architecture;
        var file = directory + ".tar.gz";
        downloader.save(release + "/" + file, publishedSum(release + "/SHA256SUMS", file), archive);
        try (var bytes = new BufferedInputStream(Files.newInputStream(archive));
                var tar = new TarArchiveInputStream(new GZIPInputStream(bytes))) {
            for (var entry = tar.getNextEntry(); entry != null; entry = tar.getNextEntry()) {
                if (entry.getName().equals(directory + "/" + ETCD)) {
                    Files.copy(tar, target);
                    return;
                }
            }
        }
        throw new IOException(file + " holds no " + directory + "/" + ETCD);
    }

    /** Kubernetes publishes a bare sum, etcd the output of sha256sum. */
    private String publishedSum(String url, String file) throws IOException {
        var line = Pattern.compile("(?m)^(\\p{XDigit}{64})(?: [ *]" + Pattern.quote(file) + ")?\\s*$");
        var match = line.matcher(new String(downloader.readSmall(url), StandardCharsets.UTF_8));
        if (!match.find()) {
            throw new IOException(url + " holds no SHA-256 sum for " + file);
        }
        return match.group(1);
    }

    private static String base(Map<String, String> environment, String variable, String official) {
        var mirror = environment.getOrDefault(variable, "");
        return mirror.isBlank() ? official : mirror.replaceAll("/+$", "");
    }
}
