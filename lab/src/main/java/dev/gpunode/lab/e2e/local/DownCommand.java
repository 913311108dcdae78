package dev.gpunode.lab.e2e.local;

import dev.gpunode.lab.process.ProcessId;
import dev.gpunode.runtime.Program;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

/** Asks the background process to stop, and then kills the recorded processes that still run. */
@Command(name = "down", description = "Stops a lab, if it runs. Its logs and its hosts' files stay.")
public final class DownCommand implements Callable<Integer> {
    private static final Duration PATIENCE = Duration.ofSeconds(10);

    @Mixin
    private DirOption dir;

    @Override
    public Integer call() throws IOException {
        var directory = dir.directory();
        directory.requireLab();
        Control.owner(directory).ifPresent(DownCommand::stop);
        var claim = directory.lock(PATIENCE);
        try (claim) {
            directory.clearRun();
        }
        return Program.OK;
    }

    private static void stop(ProcessId owner) {
        owner.terminate();
        if (!owner.awaitExit(PATIENCE)) {
            owner.kill();
        }
    }
}
