package dev.gpunode.cli;

import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.cli.fleet.NodeHistory;
import dev.gpunode.runtime.Program;
import io.fabric8.kubernetes.api.model.Event;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.util.ArrayList;
import java.util.Map;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

@Command(name = "history", description = "List a node's last ten transitions and its recent Events.")
final class HistoryCommand extends ClusterCommand {
    @Parameters(paramLabel = "NODE", description = "The name of the node.")
    private String name;

    @Mixin
    private OutputOptions output;

    @Override
    int run(PluginClient client, ClusterSnapshot cluster) {
        var node = cluster.requireNode(name);
        var events = new ArrayList<Event>();
        try {
            events.addAll(client.eventsAbout(Map.of("kind", "GpuNode", "name", node.name())));
            events.addAll(client.ownNodeEvents(Map.of("name", node.name())));
        } catch (KubernetesClientException e) {
            output.log("Events are not shown: " + client.explain(e));
        }
        output.print(NodeHistory.of(node, events));
        return Program.OK;
    }
}
