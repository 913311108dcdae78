package dev.gpunode.cli;

import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.runtime.Program;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.util.concurrent.Callable;
import org.slf4j.LoggerFactory;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Spec;

/** A command that connects to a cluster. */
abstract class ClusterCommand implements Callable<Integer> {
    @Spec
    CommandSpec command;

    /** Returns the exit status. The snapshot was read just before the call. */
    abstract int run(PluginClient client, ClusterSnapshot cluster) throws InterruptedException;

    @Override
    public final Integer call() throws InterruptedException {
        var plugin = (PluginCommand) command.root().userObject();
        try (var client = plugin.connect()) {
            try {
                return run(client, client.snapshot());
            } catch (KubernetesClientException e) {
                LoggerFactory.getLogger(ClusterCommand.class).debug("A request failed", e);
                throw new IllegalStateException(client.explain(e));
            }
        }
    }

    static int exitStatus(boolean ok) {
        return ok ? Program.OK : Program.BLOCKED;
    }
}
