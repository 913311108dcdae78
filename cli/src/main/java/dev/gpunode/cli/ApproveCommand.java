package dev.gpunode.cli;

import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.cli.fleet.Approval;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(name = "approve", description = "Approve the current revision of a policy that has approval: Manual.")
final class ApproveCommand extends ClusterCommand {
    @Parameters(paramLabel = "POLICY", description = "The name of the policy.")
    private String policy;

    @Option(
            names = "--revision",
            paramLabel = "REVISION",
            description = "The revision that you reviewed. If the policy has changed since, nothing is approved.")
    private @Nullable String revision;

    @Mixin
    private OutputOptions output;

    @Override
    int run(PluginClient client, ClusterSnapshot cluster) {
        var approval = Approval.of(cluster, cluster.requirePolicy(policy), revision);
        if (approval.outcome() == Approval.Outcome.APPROVED) {
            client.patchPolicy(approval.policy(), approval.patch());
        }
        output.print(approval);
        return exitStatus(approval.outcome() != Approval.Outcome.REFUSED);
    }
}
