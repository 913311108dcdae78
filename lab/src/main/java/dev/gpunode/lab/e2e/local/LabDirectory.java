package dev.gpunode.lab.e2e.local;

import dev.gpunode.core.input.BadInputException;
import dev.gpunode.lab.process.Children;
import dev.gpunode.lab.process.Directories;
import dev.gpunode.lab.process.Reaper;
import dev.gpunode.lab.process.Wait;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/**
 * A lab's directory. A marker file identifies it, and a lock on the marker shows that its owner is alive. Only the
 * entries named here are ever removed, and only from a directory that has the marker.
 */
record LabDirectory(Path path) {
    /** Closing any channel to a file drops all of a process's locks on it, so a JVM opens each marker only once. */
    private static final Set<Path> HELD_HERE = ConcurrentHashMap.newKeySet();

    LabDirectory {
        path = path.toAbsolutePath();
    }

    Path marker() {
        return path.resolve(".gpunode-lab");
    }

    Path kubeconfig() {
        return path.resolve("kubeconfig");
    }

    Path logs() {
        return path.resolve("logs");
    }

    Path hosts() {
        return path.resolve("hosts");
    }

    /** The directory for what matters only while the lab runs: credentials, etcd's data and process ids. */
    Path run() {
        return path.resolve("run");
    }

    void requireLab() {
        if (!Files.exists(marker())) {
            throw new BadInputException("There is no lab in " + path + ". Start one with 'gpunode-lab up'");
        }
    }

    /** Takes the directory, and removes what an earlier lab left there. */
    Claim claim() {
        requireUsable();
        try {
            Files.createDirectories(path);
        } catch (IOException e) {
            throw new BadInputException("Cannot create " + path + " (" + e + "). Choose another directory");
        }
        var claim = lock(Duration.ZERO);
        try {
            clearRun();
            Directories.delete(logs());
            Directories.delete(hosts());
            Files.createDirectory(logs());
            Files.createDirectory(
                    run(), PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
            return claim;
        } catch (IOException e) {
            claim.close();
            throw new UncheckedIOException("Cannot prepare " + path, e);
        }
    }

    /** Locks the directory. Waits up to {@code patience} for its owner to release it. */
    Claim lock(Duration patience) {
        try {
            var key = path.toRealPath();
            if (!HELD_HERE.add(key)) {
                throw inUse();
            }
            try {
                return new Claim(key, lockMarker(patience));
            } catch (IOException | RuntimeException e) {
                HELD_HERE.remove(key);
                throw e;
            }
        } catch (IOException e) {
            throw new BadInputException("Cannot write in " + path + " (" + e + "). Choose a directory of your own");
        }
    }

    /** Ends the processes that a lab recorded here, and removes its credentials. The caller holds the lock. */
    void clearRun() throws IOException {
        if (Files.isDirectory(run(), LinkOption.NOFOLLOW_LINKS)) {
            for (var ledger : ledgers(run().toFile())) {
                Reaper.reap(ledger.toPath());
            }
            Directories.delete(run());
        }
        Files.deleteIfExists(kubeconfig());
    }

    /** A dead lab's watchdogs may be removing these meanwhile, which a listing of names tolerates. */
    private static List<File> ledgers(File directory) throws IOException {
        var entries = directory.listFiles();
        if (entries == null) {
            throw new IOException("Cannot list " + directory);
        }
        var found = Stream.<File>builder();
        for (var entry : entries) {
            if (entry.getName().endsWith(Children.LEDGER_SUFFIX)) {
                found.add(entry);
            } else if (Files.isDirectory(entry.toPath(), LinkOption.NOFOLLOW_LINKS)) {
                ledgers(entry).forEach(found);
            }
        }
        return found.build().toList();
    }

    private FileChannel lockMarker(Duration patience) throws IOException {
        var channel = FileChannel.open(marker(), StandardOpenOption.CREATE, StandardOpenOption.WRITE);
        try {
            Wait.until(() -> tryLock(channel), patience, this::inUse);
            return channel;
        } catch (RuntimeException e) {
            channel.close();
            throw e;
        }
    }

    private boolean tryLock(FileChannel channel) {
        try {
            return channel.tryLock() != null;
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot lock " + marker(), e);
        }
    }

    private void requireUsable() {
        if (path.toString().contains(":")) {
            throw new BadInputException(
                    path + " has a ':', which PATH and KUBECONFIG cannot hold. Choose another directory");
        }
        if (!Files.exists(path) || Files.exists(marker())) {
            return;
        }
        if (!Files.isDirectory(path)) {
            throw new BadInputException(path + " is not a directory. Choose a new or empty one");
        }
        try (var entries = Files.list(path)) {
            var foreign = entries.findFirst();
            // The marker is looked for again, since another lab may have just claimed the directory.
            if (foreign.isPresent() && !Files.exists(marker())) {
                throw new BadInputException(
                        "%s holds files that are not a lab's, such as %s. Choose a new or empty directory"
                                .formatted(path, foreign.get().getFileName()));
            }
        } catch (IOException e) {
            throw new BadInputException("Cannot read " + path + " (" + e + "). Choose a directory of your own");
        }
    }

    private BadInputException inUse() {
        return new BadInputException("A lab is running in " + path
                + ". End it ('gpunode-lab down', or the demo or test that owns it) first");
    }

    /** The lock on a lab's directory. The kernel drops it when its process dies. */
    static final class Claim implements AutoCloseable {
        private final Path key;
        private final FileChannel channel;

        private Claim(Path key, FileChannel channel) {
            this.key = key;
            this.channel = channel;
        }

        @Override
        public synchronized void close() {
            if (!channel.isOpen()) {
                return;
            }
            try {
                channel.close();
            } catch (IOException e) {
                throw new UncheckedIOException("Cannot release " + key, e);
            } finally {
                HELD_HERE.remove(key);
            }
        }
    }
}
