package dev.gpunode.agent.health;

import dev.gpunode.core.health.KernelFindings;
import dev.gpunode.core.health.KernelLogParser;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.Objects;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Follows a regular file in the format of /dev/kmsg. A file that has been replaced or has shrunk is the log of a new boot. */
final class KernelLogFile implements KernelLog {
    private static final long POLL_MILLIS = 500;

    private final Path file;
    private final LogLines lines = new LogLines();
    private @Nullable Object identity;
    private long position;

    KernelLogFile(Path file) {
        this.file = file;
    }

    @Override
    @SuppressWarnings("FutureReturnValueIgnored") // Each reading runs the same code, and throws what it throws.
    public void watch(Runnable onFinding) {
        lines.announceTo(onFinding);
        Executors.newSingleThreadScheduledExecutor(task -> {
                    var thread = new Thread(task, "kernel-log");
                    thread.setDaemon(true);
                    return thread;
                })
                .scheduleWithFixedDelay(this::catchUp, POLL_MILLIS, POLL_MILLIS, TimeUnit.MILLISECONDS);
    }

    @Override
    public KernelFindings read() {
        catchUp();
        return lines.findings();
    }

    private synchronized void catchUp() {
        try {
            var attributes = Files.readAttributes(file, BasicFileAttributes.class);
            if (!attributes.isRegularFile()) {
                throw new IOException("it is neither a character device nor a regular file");
            }
            if (attributes.size() < position || !Objects.equals(attributes.fileKey(), identity)) {
                identity = attributes.fileKey();
                position = 0;
                lines.restart();
            }
            if (attributes.size() > position) {
                readUpTo(attributes.size());
            }
            lines.opened();
        } catch (IOException e) {
            lines.failed(e);
        }
    }

    private void readUpTo(long size) throws IOException {
        try (var in = new RandomAccessFile(file.toFile(), "r")) {
            in.seek(position);
            var buffer = new byte[KernelLogParser.MAX_RECORD_LENGTH];
            for (int count = 0; count >= 0 && position < size; ) {
                count = in.read(buffer);
                lines.add(buffer, count);
                position += Math.max(count, 0);
            }
        }
    }
}
