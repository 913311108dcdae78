package dev.gpunode.cli;

import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.cli.fleet.NodeProfiles;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

@Command(
        name = "profiles",
        description = "List the MIG profiles and vGPU types of a node's GPUs, with the most that fit.")
final class ProfilesCommand extends ClusterCommand {
    @Parameters(paramLabel = "NODE", description = "The name of the node.")
    private String name;

    @Mixin
    private OutputOptions output;

    @Override
    int run(PluginClient client, ClusterSnapshot cluster) {
        var profiles = NodeProfiles.of(cluster.requireNode(name));
        output.print(profiles);
        return exitStatus(!profiles.gpus().isEmpty());
    }
}
