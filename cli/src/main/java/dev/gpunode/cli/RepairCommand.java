package dev.gpunode.cli;

import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.cli.fleet.Repair;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.runtime.Program;
import java.nio.charset.StandardCharsets;
import java.util.Scanner;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "repair",
        description = {
            "Restore labels that another tool left paused, or abandon the transition of a lost agent.",
            "The command shows the change and asks for confirmation."
        })
final class RepairCommand extends ClusterCommand {
    @Parameters(paramLabel = "NODE", description = "The name of the node.")
    private String name;

    @Option(
            names = {"-y", "--yes"},
            description = "Do not ask for confirmation.")
    private boolean yes;

    @Option(names = "--dry-run", description = "Only show the change.")
    private boolean dryRun;

    @Option(names = "--force", description = "Restore a label even if the tool that paused it still runs on the node.")
    private boolean force;

    @Mixin
    private OutputOptions output;

    @Override
    int run(PluginClient client, ClusterSnapshot cluster) {
        var shown = repairOf(cluster.requireNode(name), client);
        output.print(shown);
        int status = exitStatus(shown.refusals().isEmpty());
        if (dryRun || !shown.changesAnything()) {
            return status;
        }
        if (!yes && !confirmed()) {
            output.log("Nothing was changed. Answer y, or pass --yes.");
            return Program.BLOCKED;
        }
        // The user may take minutes to answer, and the answer covers only the change that was shown.
        client.patchNode(client.snapshot().requireNode(name), node -> {
            if (!repairOf(node, client).equals(shown)) {
                throw new IllegalStateException(
                        "node " + node.name() + " has changed, so nothing was done; run repair again");
            }
            return shown.change();
        });
        output.log("Repaired node " + shown.node() + ".");
        return status;
    }

    private Repair repairOf(ManagedNode node, PluginClient client) {
        return Repair.of(node, client.podsOn(node.name()), force);
    }

    private boolean confirmed() {
        output.log("\nMake this change? [y/N]");
        var input = new Scanner(System.in, StandardCharsets.UTF_8);
        return input.hasNextLine() && input.nextLine().strip().matches("(?i)y|yes");
    }
}
