package dev.gpunode.cli;

import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.cli.fleet.RolloutHistory;
import dev.gpunode.runtime.Program;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

@Command(
        name = "history",
        description = "Lists a policy's last ten revisions, with the fields that changed and how each fared.")
final class RolloutHistoryCommand extends ClusterCommand {

    @Parameters(paramLabel = "POLICY", description = "The policy's name.")
    private String policy;

    @Mixin
    private OutputOptions output;

    @Override
    int run(PluginClient cluster) {
        var fleet = cluster.fleet();
        var found = policy(fleet, policy);
        output.print(RolloutHistory.of(fleet, found, cluster.historyOf(found)));
        return Program.OK;
    }
}
