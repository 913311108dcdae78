package dev.gpunode.cli;

import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.cli.fleet.RolloutHistory;
import dev.gpunode.cli.fleet.RolloutRestart;
import dev.gpunode.cli.fleet.RolloutUndo;
import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.runtime.Program;
import java.time.Instant;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "rollout",
        description = "Manage the rollout of a policy.",
        subcommands = {RolloutCommand.History.class, RolloutCommand.Undo.class, RolloutCommand.Restart.class})
final class RolloutCommand {
    /** The arguments that all subcommands have. */
    private abstract static class Subcommand extends ClusterCommand {
        @Parameters(paramLabel = "POLICY", description = "The name of the policy.")
        private String name;

        @Mixin
        private OutputOptions output;

        abstract CommandResult apply(PluginClient client, ClusterSnapshot cluster, GpuNodePolicy policy);

        @Override
        final int run(PluginClient client, ClusterSnapshot cluster) {
            output.print(apply(client, cluster, cluster.requirePolicy(name)));
            return Program.OK;
        }
    }

    @Command(name = "history", description = "List a policy's last ten revisions, with their changes and outcomes.")
    static final class History extends Subcommand {
        @Override
        CommandResult apply(PluginClient client, ClusterSnapshot cluster, GpuNodePolicy policy) {
            return RolloutHistory.of(cluster, policy, client.historyOf(policy));
        }
    }

    @Command(name = "undo", description = "Return a policy to an earlier revision, which rolls out like any change.")
    static final class Undo extends Subcommand {
        @Option(
                names = "--to-revision",
                paramLabel = "REVISION",
                description = "A revision or its number (default: the newest earlier revision that has not failed).")
        private @Nullable String revision;

        @Override
        CommandResult apply(PluginClient client, ClusterSnapshot cluster, GpuNodePolicy policy) {
            var earlier = RolloutUndo.choose(policy, client.historyOf(policy), revision);
            var undo = RolloutUndo.of(policy, earlier);
            if (!undo.changed().isEmpty()) {
                client.editPolicy(policy, RolloutUndo.patch(policy, earlier));
            }
            return undo;
        }
    }

    @Command(name = "restart", description = "Roll out the pod templates that an upgrade of gpunode has left waiting.")
    static final class Restart extends Subcommand {
        @Override
        CommandResult apply(PluginClient client, ClusterSnapshot cluster, GpuNodePolicy policy) {
            var restart = RolloutRestart.of(cluster, policy);
            if (!restart.nodes().isEmpty()) {
                client.patchPolicy(policy.name(), Map.of("spec", Map.of("restartedAt", Instant.now())));
            }
            return restart;
        }
    }
}
