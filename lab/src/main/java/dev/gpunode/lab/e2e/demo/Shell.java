package dev.gpunode.lab.e2e.demo;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.lab.e2e.local.Lab;
import dev.gpunode.lab.process.Wait;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;

/** Runs each command exactly as it is shown, with the lab's kubectl and kubeconfig, and the programs of {@code dist}. */
record Shell(Lab lab, Path dist, Path dir, Screen screen) {
    private static final Duration LIMIT = Duration.ofMinutes(2);
    private static final int COLUMNS = 7;
    private static final int REASON = 4;

    /** Puts one of the demo's manifests where commands find it. */
    void provide(String file) {
        try (var in = Objects.requireNonNull(Shell.class.getResourceAsStream(file), file)) {
            Files.copy(in, dir.resolve(file));
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot write " + dir.resolve(file), e);
        }
    }

    /** Returns what it printed. A failure ends the demo. */
    String run(String command) {
        screen.command(command);
        var process = start(command);
        try {
            var lines = process.inputReader(StandardCharsets.UTF_8).lines().toList();
            lines.forEach(screen::output);
            int status = process.onExit().join().exitValue();
            if (status != 0) {
                throw new IllegalStateException("'" + command + "' exited with status " + status);
            }
            return String.join("\n", lines);
        } finally {
            process.destroyForcibly();
        }
    }

    /**
     * Shows {@code kubectl get gpunodes --watch} until each node's latest reason satisfies {@code done}. A row is shown
     * when its reason is new. kubectl widens columns as rows arrive; here they keep one width.
     */
    void watchNodes(String awaited, Predicate<Map<String, String>> done) {
        var command = "kubectl get gpunodes --watch";
        screen.command(command);
        var process = start("exec " + command);
        var arrived = new ConcurrentLinkedQueue<String>();
        var reader = new Thread(
                () -> process.inputReader(StandardCharsets.UTF_8).lines().forEach(arrived::add));
        reader.setDaemon(true);
        reader.start();
        var reasons = new HashMap<String, String>();
        try {
            await(awaited, () -> {
                for (var line = arrived.poll(); line != null; line = arrived.poll()) {
                    var cells = new ArrayList<>(List.of(line.split(" {2,}", -1)));
                    // Only POLICY is ever empty once an agent has reported.
                    if (cells.size() == COLUMNS - 1) {
                        cells.add(1, "");
                    }
                    if (cells.size() != COLUMNS) {
                        screen.output(line);
                    } else if (!cells.get(REASON).equals(reasons.put(cells.get(0), cells.get(REASON)))) {
                        screen.output("%-6s %-12s %-38s %-6s %-18s %-10s %s".formatted(cells.toArray()));
                    }
                }
                return done.test(reasons);
            });
        } finally {
            process.toHandle().destroyForcibly();
        }
    }

    void await(String awaited, BooleanSupplier condition) {
        Wait.until(
                () -> {
                    screen.requireOpen();
                    return condition.getAsBoolean();
                },
                LIMIT,
                () -> new IllegalStateException("Waited " + LIMIT.toSeconds() + " s in vain until " + awaited));
    }

    /** Shows the claim as verified, or ends the demo. */
    void check(String claim, boolean holds) {
        if (!holds) {
            throw new IllegalStateException("It is not true that " + claim);
        }
        screen.verified(claim);
    }

    /** Whether the node's Ready condition has that reason now. */
    boolean reports(String node, Reason reason) {
        var gpuNode = lab.client().resources(GpuNode.class).withName(node).get();
        return gpuNode != null
                && Condition.find(gpuNode.getStatus().conditions(), Condition.READY)
                        .filter(ready -> Reason.of(ready.reason()) == reason)
                        .isPresent();
    }

    private Process start(String command) {
        var builder = new ProcessBuilder("/bin/sh", "-c", command)
                .directory(dir.toFile())
                .redirectErrorStream(true);
        var environment = builder.environment();
        environment.keySet().removeIf(name -> name.matches("(?i)KUBE.*|(HTTPS?|ALL)_PROXY"));
        environment.put(
                "PATH",
                String.join(
                        File.pathSeparator,
                        dist.resolve("bin").toString(),
                        String.valueOf(lab.kubectl().getParent()),
                        environment.getOrDefault("PATH", "/usr/bin:/bin")));
        environment.put("KUBECONFIG", lab.kubeconfig().toString());
        environment.put("KUBECACHEDIR", dir.resolve("kubectl-cache").toString());
        environment.put("KUBERC", "off");
        try {
            return builder.start();
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot run '" + command + "'", e);
        }
    }
}
