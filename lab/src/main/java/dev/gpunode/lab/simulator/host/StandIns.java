package dev.gpunode.lab.simulator.host;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Installs the stand-in scripts and carries their calls. A script leaves its arguments in a directory of its own, names
 * the directory on one FIFO and reads the answer from another. Each call has a thread, since any may block.
 */
final class StandIns implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(StandIns.class);
    private static final String STOP = ".";

    private final Path calls;
    private final Commands commands;
    private final RandomAccessFile queue;
    private final ExecutorService threads = Executors.newCachedThreadPool(task -> {
        var thread = new Thread(task, "simulated-host");
        thread.setDaemon(true);
        return thread;
    });

    /** The scripts find {@code calls} as a sibling of {@code tools}. */
    StandIns(Path tools, Commands commands) throws IOException {
        this.commands = commands;
        calls = Files.createDirectory(tools.resolveSibling("calls"));
        Files.createDirectory(tools);
        for (var name : Commands.PROGRAMS) {
            try (var script = Objects.requireNonNull(StandIns.class.getResourceAsStream("stand-in.sh"))) {
                Files.copy(script, tools.resolve(name));
            }
            Files.setPosixFilePermissions(tools.resolve(name), PosixFilePermissions.fromString("rwxr-xr-x"));
        }
        Disk.createFifo(calls.resolve("queue"));
        queue = new RandomAccessFile(calls.resolve("queue").toFile(), "rw");
        Files.writeString(calls.resolve("pid"), ProcessHandle.current().pid() + "\n");
        threads.execute(this::listen);
    }

    @Override
    public void close() throws IOException {
        Files.deleteIfExists(calls.resolve("pid"));
        Files.deleteIfExists(calls.resolve("queue"));
        queue.write((STOP + "\n").getBytes(UTF_8));
    }

    private void listen() {
        try (queue) {
            for (var name = queue.readLine(); !STOP.equals(name); name = queue.readLine()) {
                var call = calls.resolve(name);
                if (name.matches("\\w+")) {
                    threads.execute(() -> serve(call));
                }
            }
        } catch (IOException e) {
            LOG.error("The stand-ins in {} get no more answers", calls, e);
        } finally {
            threads.shutdown();
        }
    }

    private void serve(Path call) {
        // Opened for reading too, so that neither opening nor writing depends on the script being alive.
        try (var answer = new RandomAccessFile(call.resolve("answer").toFile(), "rw")) {
            answer.write('\n');
            var fields = new String(Files.readAllBytes(call.resolve("arguments")), UTF_8).split("\0", -1);
            var input = call.resolve("input");
            var value = Files.exists(input) ? Files.readString(input, ISO_8859_1) : "";
            Disk.delete(call);
            List<String> arguments = Arrays.asList(fields).subList(2, fields.length - 1);
            var exit = commands.run(Path.of(fields[0]), fields[1], arguments, value);
            var status = exit.equals(Commands.Exit.KILLED) ? "killed" : String.valueOf(exit.status());
            answer.write((status + " " + exit.message().replace('\n', ' ') + "\n" + exit.output()).getBytes(UTF_8));
        } catch (IOException | RuntimeException e) {
            LOG.error("Cannot answer the stand-in that called from {}", call, e);
        }
    }
}
