package dev.gpunode.cli;

import dev.gpunode.api.Messages;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.input.BadInputException;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import org.slf4j.LoggerFactory;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Spec;

/** A command that talks to a cluster. */
abstract class ClusterCommand implements Callable<Integer> {
    @Spec
    private CommandSpec spec;

    abstract int run(PluginClient cluster) throws InterruptedException;

    @Override
    public final Integer call() throws InterruptedException {
        var plugin = (PluginCommand) spec.root().userObject();
        try (var cluster = plugin.connection().open()) {
            try {
                return run(cluster);
            } catch (KubernetesClientException e) {
                LoggerFactory.getLogger(ClusterCommand.class).debug("A request failed", e);
                throw new IllegalStateException(cluster.explain(e));
            }
        }
    }

    /** Also takes kubectl's spelling, such as node/gpu-1. */
    static ManagedNode node(ClusterSnapshot fleet, String argument) {
        var name = withoutKind(argument);
        return fleet.member(name)
                .orElseThrow(() -> unknown(
                        "node",
                        name,
                        fleet.gpuMembers().stream().map(ManagedNode::name).toList()));
    }

    static GpuNodePolicy policy(ClusterSnapshot fleet, String argument) {
        var name = withoutKind(argument);
        return fleet.policy(name)
                .orElseThrow(() -> unknown(
                        "policy",
                        name,
                        fleet.policies().stream().map(GpuNodePolicy::name).toList()));
    }

    static String withoutKind(String argument) {
        return argument.replaceFirst("(?i)^(no|nodes?|gn|gnp|policy|gpunode[a-z.]*)/", "");
    }

    private static BadInputException unknown(String kind, String name, List<String> known) {
        var alike = known.stream()
                .filter(other -> other.contains(name.toLowerCase(Locale.ROOT)))
                .toList();
        var hint = alike.isEmpty() ? known : alike;
        return new BadInputException("the cluster has no " + kind + " named '" + name + "'"
                + (hint.isEmpty() ? "" : "; it has " + Messages.some(hint)));
    }
}
