package dev.gpunode.lab.e2e.guest;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

/** A kernel and an initramfs, as {@code lab/kernel/build.sh} leaves them in the user's cache. */
public record GuestImage(Path directory) {
    /** Builds the image from the sources in {@code lab/kernel}, unless it is cached. */
    public static GuestImage build(Path sources) {
        var script = sources.resolve("build.sh");
        try {
            var log = Files.createTempFile("gpunode-guest-build", ".log");
            try {
                var build = new ProcessBuilder("bash", script.toString())
                        .redirectError(Redirect.to(log.toFile()))
                        .start();
                var directory = new String(build.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
                if (build.onExit().join().exitValue() != 0) {
                    throw new IllegalStateException(script + " failed: " + Files.readString(log));
                }
                return new GuestImage(Path.of(directory.strip()));
            } finally {
                Files.delete(log);
            }
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot run " + script, e);
        }
    }

    Path kernel() {
        return directory.resolve("kernel");
    }

    Path initramfs() {
        return directory.resolve("initramfs");
    }

    /** A static busybox, which also runs outside the guest. */
    Path busybox() {
        return directory.resolve("busybox");
    }
}
