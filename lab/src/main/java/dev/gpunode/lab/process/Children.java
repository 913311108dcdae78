package dev.gpunode.lab.process;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.ProcessBuilder.Redirect;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/**
 * Starts programs that do not outlive this JVM, however it ends.
 *
 * <p>Each is written to a ledger before it runs. A watchdog shell waits on a pipe from this JVM, and runs the
 * {@link Reaper} on the ledger when that pipe closes.
 */
public final class Children implements AutoCloseable {
    public static final String LEDGER_SUFFIX = ".pids";

    /** Settings of the caller's that would reconfigure a program, or send it to another cluster. */
    private static final Pattern NOT_INHERITED =
            Pattern.compile("(?i)(KUBERNETES_|ETCD_).*|KUBECONFIG|(HTTPS?|ALL)_PROXY");

    /**
     * With autogroups, Linux shares the CPU equally among sessions, whatever the niceness of their processes. A new
     * session is therefore given its leader's niceness. Without root that may be refused, which only costs speed.
     */
    private static final String KEEP_NICENESS =
            "n=$(nice); [ \"$n\" = 0 ] || echo \"$n\" 2>/dev/null >/proc/self/autogroup";

    /** The shell runs the program only after it is told that its pid is in the ledger. */
    private static final String GATE = "read -r _ || exit; " + KEEP_NICENESS + "; exec \"$@\" </dev/null";

    private final Path dir;
    private final Path ledger;
    private final Process watchdog;
    private final List<ProcessId> recorded = new ArrayList<>();
    private boolean closed;

    /** Keeps the ledger in {@code dir}, which is also the programs' working directory. */
    public Children(Path dir) {
        try {
            this.dir = Files.createDirectories(dir).toAbsolutePath();
            // The name is unique, so that a dead lab's watchdog never reads the next lab's ledger.
            ledger = Files.createTempFile(this.dir, "children-", LEDGER_SUFFIX);
            var command = new ArrayList<>(List.of("setsid", "/bin/sh", "-c", "read -r _; exec \"$@\"", "lab-watchdog"));
            command.addAll(List.of(java().toString(), "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xmx32m"));
            command.addAll(List.of("-cp", ownCode().toString(), Reaper.class.getName(), ledger.toString()));
            watchdog = new ProcessBuilder(command)
                    .directory(this.dir.getRoot().toFile())
                    .redirectOutput(Redirect.DISCARD)
                    .redirectError(Redirect.DISCARD)
                    .start();
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot keep track of processes in " + dir, e);
        }
    }

    /** The launcher of this JVM. */
    public static Path java() {
        return Path.of(System.getProperty("java.home"), "bin", "java");
    }

    /** The jar or class directory that holds the lab. */
    public static Path ownCode() {
        try {
            return Path.of(Children.class
                    .getProtectionDomain()
                    .getCodeSource()
                    .getLocation()
                    .toURI());
        } catch (URISyntaxException e) {
            throw new IllegalStateException("Cannot locate the lab's jar", e);
        }
    }

    /** Starts {@code command}, appending its output to {@code log}. */
    public synchronized Child start(String name, List<String> command, Map<String, String> environment, Path log) {
        if (closed) {
            throw new IllegalStateException("Cannot start " + name + ": the lab is closed");
        }
        var gated = new ArrayList<>(List.of("setsid", "/bin/sh", "-c", GATE, name));
        gated.addAll(command);
        var builder = new ProcessBuilder(gated)
                .directory(dir.toFile())
                .redirectErrorStream(true)
                .redirectOutput(Redirect.appendTo(log.toFile()));
        builder.environment().keySet().removeIf(NOT_INHERITED.asMatchPredicate());
        builder.environment().put("JAVA_HOME", System.getProperty("java.home"));
        builder.environment().putAll(environment);
        try {
            Files.createDirectories(log.toAbsolutePath().getParent());
            var process = builder.start();
            try (var gate = process.getOutputStream()) {
                var id = ProcessId.of(process.pid()).orElseThrow(() -> new IOException("its shell exited; see " + log));
                adopt(id);
                gate.write('\n');
                return new Child(name, process, id, log);
            }
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot start " + name, e);
        }
    }

    /** Records a descendant that is about to lose its parent. */
    synchronized void adopt(ProcessId process) {
        recorded.add(process);
        try {
            Files.writeString(ledger, process.line(), StandardOpenOption.APPEND);
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot write " + ledger, e);
        }
    }

    @Override
    public synchronized void close() {
        if (closed) {
            return;
        }
        closed = true;
        Reaper.killTrees(recorded);
        // This uses the handle, because Process.destroy would also close the pipe that the watchdog waits on.
        watchdog.toHandle().destroyForcibly();
        watchdog.onExit().join();
        try {
            Files.deleteIfExists(ledger);
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot remove " + ledger, e);
        }
    }
}
