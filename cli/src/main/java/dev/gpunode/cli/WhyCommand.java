package dev.gpunode.cli;

import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.cli.fleet.Diagnosis;
import dev.gpunode.core.cluster.PodView;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.time.Instant;
import java.util.List;
import java.util.Set;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

@Command(name = "why", description = "Explain why a node is not Ready, since when, and how to fix it.")
final class WhyCommand extends ClusterCommand {
    @Parameters(paramLabel = "NODE", description = "The name of the node.")
    private String name;

    @Mixin
    private OutputOptions output;

    @Override
    int run(PluginClient client, ClusterSnapshot cluster) {
        var node = cluster.requireNode(name);
        var pods = node.request().isPresent() ? podsOn(client, node.name()) : List.<PodView>of();
        var diagnosis = Diagnosis.of(cluster, node, pods, Instant.now());
        output.print(diagnosis);
        return exitStatus(diagnosis.allClear());
    }

    /** A user who may not list pods still gets the rest of the answer. */
    private List<PodView> podsOn(PluginClient client, String node) {
        try {
            return client.podViewsOn(Set.of(node)).getOrDefault(node, List.of());
        } catch (KubernetesClientException e) {

            output.log("The pods that must leave the node are not shown: " + client.explainIfForbidden(e));
            return List.of();
        }
    }
}
