package dev.gpunode.cli;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.cli.fleet.NodeRetry;
import dev.gpunode.cli.fleet.PolicyRetry;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.runtime.Program;
import java.time.Instant;
import java.util.Map;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

@Command(
        name = "retry",
        description = {
            "Retry a failed revision on a node, and stop waiting for its missing GPUs.",
            "With policy/NAME, retry on every failed node, which resumes a halted rollout."
        })
final class RetryCommand extends ClusterCommand {
    @Parameters(paramLabel = "NODE", description = "The name of a node, even a deleted one, or policy/NAME.")
    private String argument;

    @Mixin
    private OutputOptions output;

    @Override
    int run(PluginClient client, ClusterSnapshot cluster) {
        var now = Instant.now().toString();
        var change = NodeChange.NONE.annotate(WellKnownKeys.RETRY, now);
        var forPolicy = PolicyRetry.forArgument(cluster, argument).orElse(null);
        if (forPolicy == null) {
            var node = cluster.requireNode(argument);
            var retry = NodeRetry.of(node);
            client.patchNode(node, current -> change);
            output.print(retry);
            return Program.OK;
        }
        if (!forPolicy.forgotten().isEmpty()) {
            var annotations = Map.of("annotations", Map.of(WellKnownKeys.RETRY, now));
            client.patchPolicy(forPolicy.policy(), Map.of("metadata", annotations));
        }
        forPolicy.nodes().forEach(name -> client.patchNode(cluster.requireNode(name), current -> change));
        output.print(forPolicy);
        return Program.OK;
    }
}
