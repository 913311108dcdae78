package dev.gpunode.agent.host;

import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.nvidia.SmiOutput;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** Asks a driver's nvidia-smi a question that changes nothing. */
@FunctionalInterface
public interface Smi {
    /** Returns its output, whatever its exit status. nvidia-smi exits with an error for an empty list. */
    String ask(String driverRoot, List<String> arguments) throws IOException, InterruptedException;

    /** Runs the real program, and gives up on one that hangs in the driver. */
    static Smi on(HostFiles files) {
        return (driverRoot, arguments) -> {
            var command = new HostCommand.Commands(files).runInDriverRoot(driverRoot, Nvidia.SMI, arguments);
            var program = new ProcessBuilder(command.arguments());
            var child = program.redirectErrorStream(true).start();
            child.getOutputStream().close();
            var output = new FutureTask<>(() -> {
                try (var in = child.getInputStream()) {
                    return in.readNBytes(SmiOutput.MAX_LENGTH + 1);
                }
            });
            BridgeReader.inBackground(output);
            try {
                return new String(output.get(20, TimeUnit.SECONDS), StandardCharsets.UTF_8);
            } catch (ExecutionException | TimeoutException e) {
                throw new IOException("nvidia-smi did not answer within 20 seconds", e);
            } finally {
                child.destroyForcibly().waitFor(1, TimeUnit.SECONDS);
            }
        };
    }
}
