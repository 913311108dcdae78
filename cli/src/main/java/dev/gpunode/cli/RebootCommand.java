package dev.gpunode.cli;

import dev.gpunode.api.Messages;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.cli.fleet.RebootRequest;
import dev.gpunode.cli.fleet.RebootRequests;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.input.BadInputException;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "reboot",
        description = {
            "Drain nodes and reboot each once, within the budget and the windows of its policy.",
            "The command does not wait for the reboots, and works whatever rollout.reboots says."
        })
final class RebootCommand extends ClusterCommand {
    @Parameters(paramLabel = "NODE", description = "The names of the nodes.")
    private List<String> names = List.of();

    @Option(
            names = {"-l", "--selector"},
            paramLabel = "SELECTOR",
            description = "Reboot the nodes that have these labels now.")
    private @Nullable String selector;

    @Option(names = "--dry-run", description = "Only show what would happen.")
    private boolean dryRun;

    @Option(names = "--cancel", description = "Withdraw the requests of these nodes.")
    private boolean cancel;

    @Mixin
    private OutputOptions output;

    @Override
    int run(PluginClient client, ClusterSnapshot cluster) {
        var now = Instant.now();
        var nodes = chosen(client, cluster);
        var pods = cancel ? Map.<String, List<PodView>>of() : podsOn(client, nodes);
        var requests = new ArrayList<RebootRequest>();
        for (var node : nodes) {
            var request = cancel
                    ? RebootRequest.withdrawn(node)
                    : RebootRequest.of(node, pods == null ? null : pods.getOrDefault(node.name(), List.of()), now);
            if (!dryRun && request.changesNode()) {
                // The value names the boot that was read. If the node has rebooted since, the request has no effect.
                client.annotateNode(
                        node.name(),
                        WellKnownKeys.REBOOT,
                        cancel ? null : node.node().bootId() + "/" + now);
            }
            requests.add(request);
        }
        var result = new RebootRequests(requests, dryRun);
        output.print(result);
        return exitStatus(result.noneRefused());
    }

    private List<ManagedNode> chosen(PluginClient client, ClusterSnapshot cluster) {
        if (names.isEmpty() == (selector == null)) {
            throw new BadInputException("give either the names of nodes or --selector");
        }
        if (selector == null) {
            return cluster.requireGpuNodes(names);
        }
        if (selector.isBlank()) {
            throw new BadInputException(
                    "--selector is empty, which would select every node; give a label, such as pool=training");
        }
        var matching = client.nodesMatching(selector);
        var nodes = cluster.gpuNodes().stream()
                .filter(node -> matching.contains(node.name()))
                .toList();
        if (nodes.isEmpty()) {
            throw new BadInputException(
                    "no GPU node matches --selector '" + selector + "'; see: kubectl get nodes --show-labels");
        }
        if (nodes.size() < matching.size()) {
            var others = new TreeSet<>(matching);
            nodes.forEach(node -> others.remove(node.name()));
            output.log("gpunode does not run on " + Messages.some(others) + ", which the selector also matches.");
        }
        return nodes;
    }

    /** Returns null for a user who may not list pods. The operator applies the rules for evictions in any case. */
    private @Nullable Map<String, List<PodView>> podsOn(PluginClient client, List<ManagedNode> nodes) {
        try {
            return client.podViewsOn(nodes.stream().map(ManagedNode::name).collect(Collectors.toSet()));
        } catch (KubernetesClientException e) {

            output.log("The pods that must leave the nodes are not shown: " + client.explainIfForbidden(e));
            return null;
        }
    }
}
