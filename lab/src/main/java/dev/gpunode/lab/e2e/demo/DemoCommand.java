package dev.gpunode.lab.e2e.demo;

import dev.gpunode.lab.e2e.local.Lab;
import dev.gpunode.lab.e2e.local.LabOptions;
import dev.gpunode.lab.process.Directories;
import dev.gpunode.runtime.Program;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import picocli.CommandLine.Command;
import picocli.CommandLine.Help.Ansi;

/** Owns the demo's lab and directory. The directory stays only after a failure, for its logs. */
@Command(
        name = "demo",
        description = "Shows a takeover, a killed agent, a bad driver and a repaired GPU, on simulated GPU hosts.")
public final class DemoCommand implements Callable<Integer> {
    private static final long CLEAN_UP_SECONDS = 90;

    private final Screen screen = new Screen(System.out, Ansi.AUTO.enabled());
    private final CountDownLatch cleanedUp = new CountDownLatch(1);

    @Override
    public Integer call() throws IOException {
        var began = Instant.now();
        Runtime.getRuntime().addShutdownHook(new Thread(this::cancel));
        try {
            var dir = Files.createTempDirectory("gpunode-demo-");
            try {
                run(dir);
            } catch (RuntimeException e) {
                if (!screen.isClosed()) {
                    throw new IllegalStateException(Program.describe(e) + ". The logs are in " + dir, e);
                }
            }
            Directories.delete(dir);
            if (screen.isClosed()) {
                return Program.FAILED;
            }
            screen.say("Done in %d s. The cluster is gone again. To try things yourself: gpunode-lab up --help"
                    .formatted(Duration.between(began, Instant.now()).toSeconds()));
            return Program.OK;
        } finally {
            cleanedUp.countDown();
        }
    }

    private void run(Path dir) throws IOException {
        var terminal = System.err;
        try (var log = new PrintStream(Files.newOutputStream(dir.resolve("demo.log")), true, StandardCharsets.UTF_8)) {
            System.setErr(log);
            screen.heading("A cluster with three GPU nodes");
            screen.say(
                    "Kubernetes, the operator and the agents are the real programs, on this machine's loopback. Only each"
                            + " node's kernel and kubelet are simulated, so no device of this machine is touched.");
            var options = LabOptions.ofOwnDistribution().withProgress(screen::progress);
            try (var lab = Lab.start(dir.resolve("lab"), options)) {
                var shell = new Shell(lab, options.dist(), dir, screen);
                new PassthroughSteps(lab, screen, shell).tell();
                new ContainerSteps(lab, screen, shell).tell();
            }
        } finally {
            System.setErr(terminal);
        }
    }

    /** On Ctrl-C the demo stops at its next line or wait. The JVM exits after the clean-up. */
    private void cancel() {
        screen.close();
        try {
            if (!cleanedUp.await(CLEAN_UP_SECONDS, TimeUnit.SECONDS)) {
                System.out.println("The demo's processes end with this one; its directory gpunode-demo-* is left in "
                        + System.getProperty("java.io.tmpdir"));
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }
}
