package dev.gpunode.lab.e2e.local;

import dev.gpunode.core.input.BadInputException;
import dev.gpunode.lab.process.Wait;
import dev.gpunode.runtime.Program;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.time.Duration;
import java.util.concurrent.Callable;
import org.slf4j.LoggerFactory;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

/**
 * The background process that owns a lab. It reports its progress to {@code up} on standard output, and ends with {@link
 * #READY} or {@link #FAILED}. It stops on SIGTERM, when {@code up} dies first, or when the lab's directory is deleted.
 */
@Command(name = "serve", hidden = true, description = "Runs a lab on behalf of 'up'.")
public final class ServeCommand implements Callable<Integer> {
    static final String READY = "@ready";
    static final String FAILED = "@failed ";

    private static final Duration FOR_EVER = Duration.ofDays(36_500);

    @Mixin
    private DirOption dir;

    @Mixin
    private StartOptions start;

    private volatile boolean reported;

    @Override
    public Integer call() {
        var toUp = new PrintStream(new FileOutputStream(FileDescriptor.out), true, StandardCharsets.UTF_8);
        exitIfUpDies();
        var directory = dir.directory();
        try {
            start(directory, toUp);
        } catch (RuntimeException e) {
            reported = true;
            toUp.println(FAILED + Program.describe(e).replaceAll("\\R", " "));
            return e instanceof BadInputException ? Program.BAD_INPUT : Program.FAILED;
        }
        reported = true;
        toUp.println(READY);
        Wait.until(() -> Files.notExists(directory.marker()), FOR_EVER, IllegalStateException::new);
        return Program.OK;
    }

    private void start(LabDirectory directory, PrintStream toUp) {
        var closer = Lab.claim(directory);
        try {
            Control.recordOwner(directory);
            logTo(directory);
            var options = LabOptions.of(start.dist().root())
                    .withStepDelay(start.stepDelay())
                    .withFeatureGates(start.featureGates())
                    .withProgress(toUp::println);
            var lab = new Lab(directory, options, closer);
            toUp.println("Starting the nodes");
            start.nodes().forEach(node -> lab.addNode(node.name(), node.preset(), start.labels()));
            for (var node : lab.nodes()) {
                toUp.println("Node " + lab.awaitReady(node).name() + " is ready");
            }
            closer.add(ControlServer.start(directory, lab));
            Runtime.getRuntime().addShutdownHook(new Thread(lab::close));
        } catch (RuntimeException e) {
            LoggerFactory.getLogger(ServeCommand.class).debug("The lab did not start", e);
            throw closer.abort(e);
        }
    }

    private static void logTo(LabDirectory directory) {
        var file = directory.logs().resolve("lab.log");
        try {
            var log = new PrintStream(Files.newOutputStream(file), true, StandardCharsets.UTF_8);
            System.setOut(log);
            System.setErr(log);
        } catch (IOException e) {
            throw new IllegalStateException("Cannot write " + file, e);
        }
    }

    /** Standard input is a pipe from {@code up}. The watchdogs end whatever has been started by then. */
    private void exitIfUpDies() {
        var watcher = new Thread(() -> {
            try {
                System.in.transferTo(OutputStream.nullOutputStream());
            } catch (IOException closed) {
                // A broken pipe means the same as its end.
            }
            if (!reported) {
                System.exit(Program.FAILED);
            }
        });
        watcher.setDaemon(true);
        watcher.start();
    }
}
