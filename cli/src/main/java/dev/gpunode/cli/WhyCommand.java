package dev.gpunode.cli;

import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.cli.fleet.Diagnosis;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.runtime.Program;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.net.HttpURLConnection;
import java.time.Instant;
import java.util.List;
import java.util.Set;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(name = "why", description = "Says what keeps a node from being Ready, since when, and what clears it.")
final class WhyCommand extends ClusterCommand {
    @Parameters(paramLabel = "NODE", description = "The node's name.")
    private String node;

    @Mixin
    private OutputOptions output;

    @Spec
    private CommandSpec command;

    @Override
    int run(PluginClient cluster) {
        var fleet = cluster.fleet();
        var member = node(fleet, node);
        var diagnosis = Diagnosis.of(
                fleet, member, member.request().isPresent() ? pods(cluster, member) : List.of(), Instant.now());
        output.print(diagnosis);
        return diagnosis.allClear() ? Program.OK : Program.BLOCKED;
    }

    /** The rest of the answer needs no right to list pods. */
    private List<PodView> pods(PluginClient cluster, ManagedNode member) {
        try {
            return cluster.podFactsOn(Set.of(member.name())).getOrDefault(member.name(), List.of());
        } catch (KubernetesClientException e) {
            if (e.getCode() != HttpURLConnection.HTTP_FORBIDDEN) {
                throw e;
            }
            command.commandLine().getErr().println("The pods that have to leave are not shown: " + cluster.explain(e));
            return List.of();
        }
    }
}
