package dev.gpunode.cli;

import dev.gpunode.cli.OutputOptions.Format;
import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.cli.fleet.FleetStatus;
import java.time.Instant;
import java.time.LocalTime;
import java.time.ZoneId;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Help.Ansi;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(name = "status", description = "Show the rollout of each policy, and the GPUs of each node.")
final class StatusCommand extends ClusterCommand {
    @Parameters(paramLabel = "NODE", description = "Show only these nodes.")
    private List<String> names = List.of();

    @Option(
            names = {"-p", "--policy"},
            paramLabel = "POLICY",
            description = "Show only this policy and its nodes.")
    private @Nullable String policy;

    @Option(
            names = {"-l", "--selector"},
            paramLabel = "SELECTOR",
            description = "Show only the nodes that have these labels now.")
    private @Nullable String selector;

    @Option(
            names = {"-w", "--watch"},
            description = "Keep printing changes until interrupted.")
    private boolean watch;

    @Option(names = "--until-ready", description = "Watch until everything that is shown is Ready.")
    private boolean untilReady;

    @Mixin
    private OutputOptions output;

    @Override
    int run(PluginClient client, ClusterSnapshot cluster) throws InterruptedException {
        var view = view(client, cluster);
        var status = view.apply(cluster);
        output.print(status);
        if (watch || untilReady) {
            status = follow(client, view, status);
        }
        return exitStatus(status.allReady());
    }

    /** Resolves the arguments once, and returns a function that picks their policies and nodes from any snapshot. */
    private Function<ClusterSnapshot, FleetStatus> view(PluginClient client, ClusterSnapshot first) {
        var named = names.stream().map(name -> first.requireNode(name).name()).toList();
        var only = policy == null ? null : first.requirePolicy(policy);
        var labeled = selector == null ? null : client.nodesMatching(selector);
        // If the user asks about some nodes, the other nodes of their policy must not decide the exit status.
        boolean allPolicies = named.isEmpty() && labeled == null;
        return cluster -> FleetStatus.of(
                cluster.policies().stream()
                        .filter(each -> only == null ? allPolicies : each.name().equals(only.name()))
                        .toList(),
                cluster.nodes().stream()
                        .filter(node -> named.isEmpty() ? node.isManaged() : named.contains(node.name()))
                        .filter(node -> labeled == null || labeled.contains(node.name()))
                        .filter(node -> only == null || node.selection().includes(only))
                        .toList(),
                Instant.now());
    }

    private FleetStatus follow(PluginClient client, Function<ClusterSnapshot, FleetStatus> view, FleetStatus first)
            throws InterruptedException {
        var shown = first;
        boolean connected = true;
        try (var changes = client.watch()) {
            output.write(output.format() == Format.TEXT ? "\n" : "");
            // Standard output reports an error when its reader, such as head, has exited.
            while (!(untilReady && shown.allReady()) && !System.out.checkError()) {
                var status = view.apply(changes.next());
                if (changes.isConnected() != connected) {
                    connected = !connected;
                    output.log(connected ? "The API server is back." : "The API server does not answer. Waiting.");
                }
                if (output.format() == Format.TEXT) {
                    var time = "%tT".formatted(LocalTime.now(ZoneId.systemDefault()));
                    output.write(status.changesSince(shown, time).render(Ansi.AUTO.enabled()));
                } else if (!status.equals(shown)) {
                    output.write(output.format() == Format.YAML ? "---\n" : "");
                    output.print(status);
                }
                shown = status;
            }
        }
        return shown;
    }
}
