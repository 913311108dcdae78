package dev.gpunode.lab.e2e.realcluster;

import static dev.gpunode.lab.e2e.realcluster.HelmRelease.SOURCE;

import java.nio.file.Files;
import java.nio.file.Path;

/** A copy of target/release, as a user has it after a download: checked, and with the plugin unpacked. */
record ReleaseFiles(Path directory) {
    static final String VERSION =
            Command.of(SOURCE.resolve("scripts/version.sh")).run();

    static ReleaseFiles copiedTo(Path directory) {
        var release = SOURCE.resolve("target/release");
        if (!Files.isDirectory(release)) {
            throw new IllegalStateException(release + " is missing. Run 'make release'");
        }
        Command.of("cp", "-R").run(release, directory);
        var files = new ReleaseFiles(directory);
        var inside = Command.of("env", "--chdir", directory);
        inside.run("sha256sum", "--check", "--strict", "SHA256SUMS");
        inside.run("tar", "-xzf", files.pluginArchive());
        return files;
    }

    Path chart() {
        return directory.resolve("gpunode-" + VERSION + ".tgz");
    }

    Path pluginArchive() {
        return directory.resolve("kubectl-gpunode-" + VERSION + ".tar.gz");
    }

    Path pluginHome() {
        return directory.resolve("kubectl-gpunode-" + VERSION);
    }

    /** {@code kubectl gpunode}, which kubectl finds on the PATH. */
    Command plugin(Command kubectl) {
        return kubectl.setting("PATH", pluginHome().resolve("bin") + ":" + System.getenv("PATH"))
                .with("gpunode");
    }
}
