package dev.gpunode.lab.process;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.locks.LockSupport;

/**
 * Identifies exactly one process. The kernel reuses a pid, but not with the same start time in the same boot.
 *
 * @param startTicks clock ticks since boot, which a change of the wall clock does not affect
 */
public record ProcessId(long pid, long startTicks, String bootId) {
    private static final int START_TIME_AFTER_NAME = 19;
    private static final int THREADS_AFTER_NAME = 17;

    /** Empty once the process has exited, whether or not its parent has collected it. */
    public static Optional<ProcessId> of(long pid) {
        var directory = Path.of("/proc", Long.toString(pid));
        try {
            var stat = Files.readString(directory.resolve("stat"), StandardCharsets.ISO_8859_1);
            var fields = stat.substring(stat.lastIndexOf(')') + 2).split(" ", -1);
            // The main thread becomes a zombie while other threads still hold the process's files and ports.
            if (fields[0].matches("[ZX]") && Integer.parseInt(fields[THREADS_AFTER_NAME]) <= 1) {
                return Optional.empty();
            }
            var bootId = Files.readString(Path.of("/proc/sys/kernel/random/boot_id"));
            return Optional.of(new ProcessId(pid, Long.parseLong(fields[START_TIME_AFTER_NAME]), bootId.strip()));
        } catch (IOException e) {
            if (Files.exists(directory.resolve("stat"))) {
                throw new UncheckedIOException("Cannot read " + directory, e);
            }
            return Optional.empty();
        }
    }

    /** Reads what {@link #line} wrote. Empty for anything else, such as a line that a crash cut short. */
    public static Optional<ProcessId> parse(String line) {
        if (!line.matches("\\d{1,18} \\d{1,18} \\S+")) {
            return Optional.empty();
        }
        var fields = line.split(" ", -1);
        return Optional.of(new ProcessId(Long.parseLong(fields[0]), Long.parseLong(fields[1]), fields[2]));
    }

    public String line() {
        return pid + " " + startTicks + " " + bootId + "\n";
    }

    public boolean isAlive() {
        return of(pid).filter(this::equals).isPresent();
    }

    public List<ProcessId> descendants() {
        return handle().stream()
                .flatMap(ProcessHandle::descendants)
                .flatMap(child -> of(child.pid()).stream())
                .toList();
    }

    /** Sends SIGKILL to this process alone. */
    public void kill() {
        handle().ifPresent(ProcessHandle::destroyForcibly);
    }

    /** Sends SIGTERM to this process alone. */
    public void terminate() {
        handle().ifPresent(ProcessHandle::destroy);
    }

    /** Returns whether the process has exited. An interrupt does not cut the wait short. */
    public boolean awaitExit(Duration limit) {
        long deadline = System.nanoTime() + limit.toNanos();
        while (isAlive() && System.nanoTime() - deadline < 0) {
            LockSupport.parkNanos(5_000_000);
        }
        return !isAlive();
    }

    private Optional<ProcessHandle> handle() {
        return ProcessHandle.of(pid).filter(handle -> isAlive());
    }
}
