package dev.gpunode.agent.host;

import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.nvidia.SmiOutput;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** Asks a driver's nvidia-smi a question that changes nothing. */
@FunctionalInterface
public interface Smi {
    /** How long a killed nvidia-smi may take to close the GPUs. */
    Duration EXIT_LIMIT = Duration.ofSeconds(5);

    /** nvidia-smi has started, but has not ended. */
    final class Timeout extends IOException {
        private static final long serialVersionUID = 1;

        public Timeout() {
            super("nvidia-smi did not answer within 20 seconds");
        }
    }

    /** Returns its output, whatever its exit status. nvidia-smi exits with an error for an empty list. */
    String ask(String driverRoot, List<String> arguments) throws IOException, InterruptedException;

    /** Runs the real program, and gives up on one that hangs in the driver. No signal may end such a process, so its query is not
     * run again while it lives. */
    static Smi on(HostFiles files) {
        var stuck = new ConcurrentHashMap<List<String>, Process>();
        return (driverRoot, arguments) -> {
            stuck.values().removeIf(earlier -> !earlier.isAlive());
            if (stuck.containsKey(arguments)) {
                throw new Timeout();
            }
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
            } catch (TimeoutException e) {
                throw new Timeout();
            } catch (ExecutionException e) {
                throw new IOException("the output of nvidia-smi could not be read", e);
            } finally {
                // Process.destroyForcibly would also close the stream, and wait for the thread that is reading it.
                child.toHandle().destroyForcibly();
                stuck.put(arguments, child);
                if (child.waitFor(EXIT_LIMIT.toSeconds(), TimeUnit.SECONDS)) {
                    stuck.remove(arguments);
                }
            }
        };
    }
}
