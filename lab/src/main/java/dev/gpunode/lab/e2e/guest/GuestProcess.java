package dev.gpunode.lab.e2e.guest;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** A shell command that runs in the guest, in a session of its own. Standard output and error arrive as one. */
public final class GuestProcess {
    /** The status of a process that a signal ended is 128 plus the signal's number. */
    public record Result(int status, String output) {}

    final CompletableFuture<Integer> started = new CompletableFuture<>();
    final CompletableFuture<Integer> exited = new CompletableFuture<>();
    private final ByteArrayOutputStream received = new ByteArrayOutputStream();
    private final CommandChannel channel;
    private final String script;
    private @Nullable Path log;

    GuestProcess(CommandChannel channel, String script) {
        this.channel = channel;
        this.script = script;
    }

    /** The shell's pid, and the program's if the script ends in {@code exec PROGRAM}. */
    public int pid() {
        return get(started, Guest.COMMAND_LIMIT);
    }

    public boolean isAlive() {
        return !exited.isDone();
    }

    /** What it has printed so far. */
    public String output() {
        return received.toString(StandardCharsets.UTF_8);
    }

    /** Sends SIGKILL to this process only. A process in uninterruptible sleep lives until the kernel wakes it. */
    public void kill() {
        if (isAlive()) {
            channel.start("kill -KILL " + pid()).await(Guest.COMMAND_LIMIT);
        }
    }

    public Result await(Duration limit) {
        int status = get(exited, limit);
        return new Result(status, output());
    }

    /** Appends what it has printed, and what it will print, to a file. */
    synchronized void logTo(Path file) {
        log = file;
        append(received.toByteArray());
    }

    synchronized void receive(byte[] bytes) {
        received.writeBytes(bytes);
        append(bytes);
    }

    private void append(byte[] bytes) {
        try {
            if (log != null) {
                Files.write(log, bytes, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
            }
        } catch (IOException e) {
            LoggerFactory.getLogger(GuestProcess.class).warn("Cannot write {}", log, e);
        }
    }

    private int get(CompletableFuture<Integer> answer, Duration limit) {
        try {
            return answer.get(limit.toMillis(), TimeUnit.MILLISECONDS);
        } catch (TimeoutException e) {
            throw new IllegalStateException(
                    "Still running in the guest after %d s: %s; it printed: %s"
                            .formatted(limit.toSeconds(), script, output()),
                    e);
        } catch (ExecutionException e) {
            throw new IllegalStateException("The guest stopped during: " + script, e.getCause());
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new IllegalStateException("Interrupted during: " + script, e);
        }
    }
}
