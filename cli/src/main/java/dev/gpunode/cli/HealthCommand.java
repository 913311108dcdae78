package dev.gpunode.cli;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.cli.fleet.ClearedFaults;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.cli.fleet.FleetHealth;
import dev.gpunode.core.input.BadInputException;
import dev.gpunode.runtime.Program;
import java.time.Instant;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(name = "health", description = "Show the open faults of GPUs, and recent resets and reboots.")
final class HealthCommand extends ClusterCommand {
    @Parameters(paramLabel = "NODE", description = "Show only these nodes.")
    private List<String> names = List.of();

    @Option(
            names = "--clear",
            paramLabel = "NODE",
            arity = "1..*",
            description = "After service, forget the node's faults and repairs. That ends its quarantine.")
    private List<String> toClear = List.of();

    @Mixin
    private OutputOptions output;

    @Override
    int run(PluginClient client, ClusterSnapshot cluster) {
        if (!toClear.isEmpty()) {
            return clear(client, cluster);
        }
        var health = FleetHealth.of(names.isEmpty() ? cluster.gpuNodes() : cluster.requireGpuNodes(names));
        output.print(health);
        return exitStatus(health.allHealthy());
    }

    private int clear(PluginClient client, ClusterSnapshot cluster) {
        if (!names.isEmpty()) {
            throw new BadInputException("name the nodes after --clear, as in: kubectl gpunode health --clear NODE");
        }
        var cleared = ClearedFaults.of(cluster.requireGpuNodes(toClear));
        var request = Instant.now().toString();
        cleared.nodes().forEach(node -> client.annotateNode(node.name(), WellKnownKeys.CLEAR_FAULTS, request));
        output.print(cleared);
        return Program.OK;
    }
}
