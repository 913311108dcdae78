package dev.gpunode.cli;

import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.cli.fleet.RolloutUndo;
import dev.gpunode.runtime.Program;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "undo",
        description = "Puts a policy back to an earlier revision, which rolls out like any other change.")
final class RolloutUndoCommand extends ClusterCommand {

    @Parameters(paramLabel = "POLICY", description = "The policy's name.")
    private String policy;

    @Option(
            names = "--to-revision",
            paramLabel = "REVISION",
            description =
                    "A revision or its number, as rollout history lists them (default: the newest earlier one that has not failed).")
    private @Nullable String revision;

    @Mixin
    private OutputOptions output;

    @Override
    int run(PluginClient cluster) {
        var found = policy(cluster.fleet(), policy);
        var earlier = RolloutUndo.choose(found, cluster.historyOf(found), revision);
        var undo = RolloutUndo.of(found, earlier);
        if (!undo.changed().isEmpty()) {
            cluster.editPolicy(found, RolloutUndo.patch(found, earlier));
        }
        output.print(undo);
        return Program.OK;
    }
}
