package dev.gpunode.lab.e2e.scenarios.harness;

import dev.gpunode.lab.e2e.tools.Tools;
import dev.gpunode.lab.process.Directories;
import dev.gpunode.lab.programs.ProgramFinder;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;

/** The operator, the agent and the CRDs of the release that users upgrade from. They are built once, from this repository's history. */
public final class EarlierRelease {
    public static final String COMMIT = "26c6559";
    private static final String PROPERTY = "gpunode.earlierDist";

    private EarlierRelease() {}

    public static Path dist() throws IOException, InterruptedException {
        var given = System.getProperty(PROPERTY);
        if (given != null) {
            return Path.of(given);
        }
        var cache = Files.createDirectories(ProgramFinder.cacheDirectory(System.getenv()));
        var dist = cache.resolve("dist-" + COMMIT);
        try (var lock =
                FileChannel.open(Path.of(dist + ".lock"), StandardOpenOption.CREATE, StandardOpenOption.WRITE)) {
            lock.lock();
            if (!Files.isDirectory(dist)) {
                build(Path.of(dist + ".partial"), dist);
            }
        }
        return dist;
    }

    private static void build(Path source, Path dist) throws IOException, InterruptedException {
        Directories.delete(source);
        var archive = Files.createDirectories(source).resolve("source.tar").toString();
        var log = source.resolve("build.log");
        run(
                "The upgrade test needs commit " + COMMIT
                        + " of this repository. Run 'git fetch --unshallow', or pass -D" + PROPERTY
                        + "=DIR with the target/dist of that commit.",
                Tools.SOURCE,
                log,
                "git",
                "archive",
                "--output",
                archive,
                COMMIT);
        run("Cannot unpack " + archive + ".", source, log, "tar", "-xf", archive);
        // Error Prone changes no class, and takes most of the compiler's time.
        var pom = source.resolve("pom.xml");
        Files.writeString(pom, Files.readString(pom).replaceFirst("<arg>-Xplugin:ErrorProne.*</arg>", ""));
        run(
                "Cannot build commit " + COMMIT + " in " + source + ".",
                source,
                log,
                "mvn",
                "--batch-mode",
                "--quiet",
                "--projects",
                "operator,node-agent",
                "--also-make",
                "-Dmaven.test.skip=true",
                "package");
        Files.move(source.resolve("target/dist"), dist, StandardCopyOption.ATOMIC_MOVE);
        Directories.delete(source);
    }

    private static void run(String failure, Path directory, Path log, String... command)
            throws IOException, InterruptedException {
        var process = new ProcessBuilder(command)
                .directory(directory.toFile())
                .redirectErrorStream(true)
                .redirectOutput(log.toFile())
                .start();
        if (process.waitFor() != 0) {
            throw new IllegalStateException(failure + " " + command[0] + " said: " + Files.readString(log));
        }
    }
}
