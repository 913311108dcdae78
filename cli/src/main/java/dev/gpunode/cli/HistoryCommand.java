package dev.gpunode.cli;

import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.cli.fleet.NodeHistory;
import dev.gpunode.runtime.Program;
import io.fabric8.kubernetes.api.model.Event;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.util.List;
import java.util.Map;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

@Command(name = "history", description = "Lists a node's last ten transitions, and its recent Events.")
final class HistoryCommand extends ClusterCommand {
    @Parameters(paramLabel = "NODE", description = "The node's name.")
    private String node;

    @Mixin
    private OutputOptions output;

    @Override
    int run(PluginClient cluster) {
        var member = node(cluster.fleet(), node);
        output.print(NodeHistory.of(member, events(cluster, member.name())));
        return Program.OK;
    }

    private List<Event> events(PluginClient cluster, String name) {
        try {
            return cluster.eventsAbout(Map.of("kind", "GpuNode", "name", name));
        } catch (KubernetesClientException e) {
            output.remark("Events are left out: " + cluster.explain(e));
            return List.of();
        }
    }
}
