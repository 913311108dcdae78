package dev.gpunode.cli;

import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.cli.fleet.Approval;
import dev.gpunode.runtime.Program;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(name = "approve", description = "Lets a policy's present revision roll out, under approval: Manual.")
final class ApproveCommand extends ClusterCommand {
    @Parameters(paramLabel = "POLICY", description = "The policy's name.")
    private String policy;

    @Option(
            names = "--revision",
            paramLabel = "REVISION",
            description = "The revision that you reviewed. If the policy has moved on, nothing is approved.")
    private @Nullable String revision;

    @Mixin
    private OutputOptions output;

    @Override
    int run(PluginClient cluster) {
        var fleet = cluster.fleet();
        var approval = Approval.of(fleet, policy(fleet, policy), revision);
        if (approval.outcome() == Approval.Outcome.APPROVED) {
            cluster.patchPolicy(approval.policy(), approval.patch());
        }
        output.print(approval);
        return approval.outcome() == Approval.Outcome.REFUSED ? Program.BLOCKED : Program.OK;
    }
}
