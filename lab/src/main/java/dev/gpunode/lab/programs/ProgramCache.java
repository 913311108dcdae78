package dev.gpunode.lab.programs;

import dev.gpunode.lab.process.Directories;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/**
 * One installation of all the programs, shared by a user's labs. It is renamed into place under a lock, so it is either
 * complete or absent.
 */
record ProgramCache(Path prefix, Consumer<String> progress) {
    /** A file lock excludes other processes only. */
    private static final Object IN_THIS_JVM = new Object();

    Path program(String name) {
        return prefix.resolve("bin").resolve(name);
    }

    boolean isInstalled() {
        return missingFrom(prefix).isEmpty();
    }

    /** Unless the programs are there already, tries the installers in order. */
    void ensureInstalled(List<Installer> installers) {
        if (isInstalled()) {
            return;
        }
        synchronized (IN_THIS_JVM) {
            try {
                Files.createDirectories(prefix.getParent());
                try (var lock =
                        FileChannel.open(sibling(".lock"), StandardOpenOption.CREATE, StandardOpenOption.WRITE)) {
                    if (lock.tryLock() == null) {
                        progress.accept("Waiting for another lab that is installing into " + prefix);
                        lock.lock();
                    }
                    if (!isInstalled()) {
                        installWithAny(installers);
                    }
                }
            } catch (IOException e) {
                throw new UncheckedIOException(
                        "Cannot write the cache " + prefix + "; set XDG_CACHE_HOME to a writable directory", e);
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
                throw new IllegalStateException("Interrupted while installing into " + prefix, e);
            }
        }
    }

    private void installWithAny(List<Installer> installers) throws IOException, InterruptedException {
        var staging = sibling(".partial");
        var failures = new ArrayList<String>();
        for (var installer : installers) {
            progress.accept("Installing Kubernetes %s and etcd %s into %s"
                    .formatted(Installer.KUBERNETES_VERSION, installer.description(), prefix));
            Directories.delete(staging);
            var draft = Files.createDirectories(staging).resolve("prefix");
            try {
                installer.install(draft);
                var missing = missingFrom(draft);
                if (!missing.isEmpty()) {
                    throw new IOException("it brought no " + String.join(", ", missing));
                }
                Directories.delete(prefix);
                Files.move(draft, prefix, StandardCopyOption.ATOMIC_MOVE);
                return;
            } catch (IOException e) {
                failures.add(installer.description() + " (" + e.getMessage() + ")");
                progress.accept("  failed: " + e.getMessage());
            } finally {
                Directories.delete(staging);
            }
        }
        throw new IllegalStateException("Cannot install the control plane " + String.join(", nor ", failures) + ". Put "
                + String.join(", ", Installer.PROGRAMS) + " on PATH or in KUBEBUILDER_ASSETS");
    }

    private Path sibling(String suffix) {
        return prefix.resolveSibling(prefix.getFileName() + suffix);
    }

    private static List<String> missingFrom(Path prefix) {
        return Installer.PROGRAMS.stream()
                .filter(name -> !Files.isExecutable(prefix.resolve("bin").resolve(name)))
                .toList();
    }
}
