package dev.gpunode.cli;

import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.cli.fleet.RolloutRestart;
import dev.gpunode.runtime.Program;
import java.time.Instant;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

@Command(
        name = "restart",
        description = "Rolls out the pod templates that are waiting since gpunode was upgraded, like any other change.")
final class RolloutRestartCommand extends ClusterCommand {
    @Parameters(paramLabel = "POLICY", description = "The policy's name.")
    private String policy;

    @Mixin
    private OutputOptions output;

    @Override
    int run(PluginClient cluster) {
        var fleet = cluster.fleet();
        var restart = RolloutRestart.of(fleet, policy(fleet, policy));
        if (!restart.nodes().isEmpty()) {
            cluster.patchPolicy(restart.policy(), RolloutRestart.patch(Instant.now()));
        }
        output.print(restart);
        return Program.OK;
    }
}
