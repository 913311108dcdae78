package dev.gpunode.agent.health;

import dev.gpunode.core.health.KernelFindings;
import dev.gpunode.core.health.KernelLogParser;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Follows /dev/kmsg on a thread of its own. The kernel replays its buffer to a new reader, and then blocks it until the next record.
 *
 * <p>Nothing marks the end of the replay, and Java cannot read a device without blocking. So a reading waits until procfs shows that
 * the thread is blocked in its read. With only a part of the replay, the rest would look like new faults.
 */
final class KernelLogDevice implements KernelLog {
    static final String PATH = "dev/kmsg";

    private static final Duration REPLAY_LIMIT = Duration.ofSeconds(60);
    private static final Duration LAG_LIMIT = Duration.ofMillis(100);
    private static final Duration REOPEN_INTERVAL = Duration.ofSeconds(30);

    /** Where procfs does not show what a thread does, a read that has lasted this long counts as blocked. */
    private static final Duration LONG_READ = Duration.ofSeconds(1);

    /** A read fails once when records were overwritten before they were read. The next one continues at the oldest record. */
    private static final int MAX_FAILURES_IN_A_ROW = 100;

    private static final int BUFFER_SIZE = KernelLogParser.MAX_RECORD_LENGTH;

    @FunctionalInterface
    interface Opener {
        InputStream open() throws IOException;
    }

    private final Opener opener;
    private final LogLines lines = new LogLines();
    private final Thread thread = new Thread(this::follow, "kernel-log");
    private volatile @Nullable Path systemCall;
    private volatile @Nullable Long readingSince;
    private volatile boolean closed;
    private boolean replayed;

    KernelLogDevice(Path device) {
        this(() -> new FileInputStream(device.toFile()));
    }

    KernelLogDevice(Opener opener) {
        this.opener = opener;
    }

    @Override
    public void watch(Runnable onFinding) {
        lines.announceTo(onFinding);
        thread.setDaemon(true);
        thread.start();
    }

    @Override
    public KernelFindings read() throws InterruptedException {
        long deadline = System.nanoTime() + (replayed ? LAG_LIMIT : REPLAY_LIMIT).toNanos();
        while (!closed && !isBlocked() && System.nanoTime() - deadline < 0) {
            TimeUnit.MILLISECONDS.sleep(2);
        }
        replayed = !closed;
        return lines.findings();
    }

    /** /proc/PID/task/TID/syscall shows the system call in which a thread sleeps, and its arguments. The third argument of read is the size of the buffer. */
    private boolean isBlocked() {
        var since = readingSince;
        var file = systemCall;
        if (since == null) {
            return false;
        }
        if (file == null || System.nanoTime() - since > LONG_READ.toNanos()) {
            return System.nanoTime() - since > LONG_READ.toNanos();
        }
        try {
            var words = Files.readString(file).split(" ", -1);
            return words.length > 3 && words[3].equals("0x" + Integer.toHexString(BUFFER_SIZE));
        } catch (IOException e) {
            systemCall = null;
            return false;
        }
    }

    private void follow() {
        try {
            systemCall = Path.of("/proc/thread-self").toRealPath().resolve("syscall");
        } catch (IOException e) {
            systemCall = null;
        }
        try {
            while (true) {
                try (var in = opener.open()) {
                    closed = false;
                    lines.opened();
                    copy(in);
                } catch (IOException e) {
                    lines.failed(e);
                }
                closed = true;
                Thread.sleep(REOPEN_INTERVAL.toMillis());
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    /** Each read returns one record. Only an error ends this. */
    private void copy(InputStream in) throws IOException {
        var buffer = new byte[BUFFER_SIZE];
        int failures = 0;
        while (true) {
            int count;
            readingSince = System.nanoTime();
            try {
                count = in.read(buffer);
            } catch (IOException e) {
                if (++failures == MAX_FAILURES_IN_A_ROW) {
                    throw e;
                }
                continue;
            } finally {
                readingSince = null;
            }
            if (count < 0) {
                throw new IOException("it has ended, which the kernel log never does");
            }
            if (failures > 0) {
                lines.skip();
                failures = 0;
            }
            lines.add(buffer, count);
        }
    }
}
