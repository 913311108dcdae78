package dev.gpunode.lab.simulator.host;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import org.jspecify.annotations.Nullable;

/** Keeps {@code dev/kmsg} equal to the kernel log. It is a plain file that only grows, and each boot has a new one. */
final class LogFile {
    private final Path file;
    private @Nullable KernelLog shown;
    private int length;

    LogFile(Path root) {
        file = root.resolve("dev/kmsg");
    }

    void show(KernelLog log) {
        try {
            if (!log.equals(shown)) {
                Files.deleteIfExists(file);
                shown = log;
                length = 0;
            }
            if (log.length() > length) {
                Files.writeString(
                        file, log.textFrom(length), UTF_8, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
                length = log.length();
            }
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot write " + file, e);
        }
    }
}
