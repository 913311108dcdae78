package dev.gpunode.lab.e2e.realcluster;

import dev.gpunode.lab.process.ProcessId;
import dev.gpunode.lab.process.Wait;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Comparator;
import org.apache.commons.io.file.PathUtils;

/**
 * A cluster's temporary directory and its cgroup, which are all that can outlive its processes. Those of a cluster whose
 * JVM has died are removed when the next one starts.
 */
record StateDirectory(Path path) implements AutoCloseable {
    private static final String PREFIX = "gpunode-cluster-";
    private static final Duration EXIT_LIMIT = Duration.ofSeconds(30);

    static StateDirectory create() throws IOException {
        var path = Files.createTempDirectory(PREFIX);
        var self = ProcessId.of(ProcessHandle.current().pid()).orElseThrow();
        Files.writeString(path.resolve("owner"), self.line());
        removeAbandoned(path);
        // The nodes' cgroups go one level down, where no controller is enabled.
        var cgroup = ownCgroup().resolve(path.getFileName());
        Files.createSymbolicLink(path.resolve("cgroup"), cgroup);
        Files.createDirectory(cgroup);
        return new StateDirectory(path);
    }

    Path cgroup() throws IOException {
        return Files.readSymbolicLink(path.resolve("cgroup"));
    }

    @Override
    public void close() throws IOException {
        if (Files.isSymbolicLink(path.resolve("cgroup"))) {
            removeCgroup(cgroup());
        }
        PathUtils.deleteDirectory(path);
    }

    /** Kills whatever still runs in the cgroup. */
    static void removeCgroup(Path cgroup) throws IOException {
        if (Files.exists(cgroup.resolve("cgroup.kill"))) {
            Files.writeString(cgroup.resolve("cgroup.kill"), "1");
        }
        Wait.until(
                () -> tryToRemove(cgroup),
                EXIT_LIMIT,
                () -> new IllegalStateException("Processes are left in " + cgroup));
    }

    private static boolean tryToRemove(Path cgroup) {
        try (var tree = Files.walk(cgroup)) {
            for (var directory : tree.filter(Files::isDirectory)
                    .sorted(Comparator.reverseOrder())
                    .toList()) {
                Files.delete(directory);
            }
            return true;
        } catch (NoSuchFileException gone) {
            return Files.notExists(cgroup);
        } catch (FileSystemException busy) {
            return false;
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot remove " + cgroup, e);
        }
    }

    /** Another user's directory is never trusted to name a cgroup. */
    private static void removeAbandoned(Path ours) throws IOException {
        try (var directories = Files.newDirectoryStream(ours.getParent(), PREFIX + "*")) {
            for (var directory : directories) {
                var owner = directory.resolve("owner");
                if (Files.exists(owner)
                        && Files.getOwner(directory, LinkOption.NOFOLLOW_LINKS).equals(Files.getOwner(ours))
                        && ProcessId.parse(Files.readString(owner).strip())
                                .filter(process -> !process.isAlive())
                                .isPresent()) {
                    new StateDirectory(directory).close();
                }
            }
        }
    }

    private static Path ownCgroup() throws IOException {
        var mount = Files.readAllLines(Path.of("/proc/self/mounts")).stream()
                .map(line -> line.split(" ", -1))
                .filter(fields -> fields[2].equals("cgroup2"))
                .findFirst()
                .orElseThrow(() -> new IOException("no cgroup v2 hierarchy is mounted"));
        var below = Files.readAllLines(Path.of("/proc/self/cgroup")).stream()
                .filter(line -> line.startsWith("0::"))
                .findFirst()
                .orElseThrow();
        return Path.of(mount[1], below.substring("0::".length()));
    }
}
