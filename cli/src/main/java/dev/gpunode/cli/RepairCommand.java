package dev.gpunode.cli;

import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.cli.fleet.Repair;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.runtime.Program;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "repair",
        description =
                "Lifts another tool's orphaned pause, or abandons a lost agent's transition. It shows the change, and asks first.")
final class RepairCommand extends ClusterCommand {
    private static final int ATTEMPTS = 5;

    @Parameters(paramLabel = "NODE", description = "The node's name.")
    private String node;

    @Option(
            names = {"-y", "--yes"},
            description = "Do not ask.")
    private boolean yes;

    @Option(names = "--dry-run", description = "Only show the change.")
    private boolean dryRun;

    @Option(names = "--force", description = "Lift a pause although a container of its tool runs on the node.")
    private boolean force;

    @Mixin
    private OutputOptions output;

    @Override
    int run(PluginClient cluster) {
        var shown = repairOf(node(cluster.fleet(), node), cluster);
        output.print(shown);
        int done = shown.refusals().isEmpty() ? Program.OK : Program.BLOCKED;
        if (dryRun || !shown.changesAnything()) {
            return done;
        }
        if (!yes && !confirmed()) {
            output.remark("Nothing was changed. Answer y, or pass --yes.");
            return Program.BLOCKED;
        }
        // An answer can take minutes. It holds only for the change that was shown, on the Node as it is read now.
        for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
            var member = node(cluster.fleet(), node);
            if (!repairOf(member, cluster).equals(shown)) {
                break;
            }
            if (cluster.patch(member.node(), shown.change())) {
                output.remark("Repaired node " + member.name() + ".");
                return done;
            }
        }
        throw new IllegalStateException(
                "node " + shown.node() + " has changed meanwhile, so nothing was done; run repair again");
    }

    private Repair repairOf(ManagedNode member, PluginClient cluster) {
        return Repair.of(member, cluster.podsOn(member.name()), force);
    }

    private boolean confirmed() {
        output.remark("\nMake this change? [y/N]");
        try {
            var answer = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8)).readLine();
            return answer != null && answer.strip().matches("(?i)y|yes");
        } catch (IOException e) {
            return false;
        }
    }
}
