package dev.gpunode.cli;

import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.cli.fleet.PolicyRetry;
import dev.gpunode.cli.fleet.NodeRetry;
import dev.gpunode.core.input.BadInputException;
import dev.gpunode.runtime.Program;
import java.time.Instant;
import java.util.Optional;
import java.util.regex.Pattern;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

@Command(
        name = "retry",
        description =
                "Has a node try a failed revision again, and go on without any missing GPU. For policy/NAME, lifts the policy's halt.")
final class RetryCommand extends ClusterCommand {

    private static final int ATTEMPTS = 5;
    private static final Pattern POLICY = Pattern.compile("(?i)(gnp|policy|gpunodepolic[a-z.]*)/.*");

    @Parameters(
            paramLabel = "NODE",
            description = "The node's name, also of a failed one that has been deleted; or policy/NAME.")
    private String node;

    @Mixin
    private OutputOptions output;

    @Override
    int run(PluginClient cluster) {
        var fleet = cluster.fleet();
        var whole = forPolicy(fleet);
        if (whole.isEmpty()) {
            output.print(retry(cluster, fleet, node));
            return Program.OK;
        }
        if (!whole.get().forgotten().isEmpty()) {
            cluster.patchPolicy(whole.get().policy(), PolicyRetry.patch(Instant.now()));
        }
        whole.get().nodes().forEach(name -> retry(cluster, fleet, name));
        output.print(whole.get());
        return Program.OK;
    }

    private Optional<PolicyRetry> forPolicy(ClusterSnapshot fleet) {
        if (POLICY.matcher(node).matches()) {
            return Optional.of(PolicyRetry.of(fleet, policy(fleet, node)));
        }
        var name = withoutKind(node);
        return fleet.member(name).filter(member -> member.gpuNode() != null).isPresent()
                ? Optional.empty()
                : PolicyRetry.remembering(fleet, name)
                        .or(() -> fleet.policy(node)
                                .filter(policy -> fleet.member(name).isEmpty())
                                .map(policy -> PolicyRetry.of(fleet, policy)));
    }

    private static NodeRetry retry(PluginClient cluster, ClusterSnapshot fleet, String name) {
        for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
            var member = node(attempt == 0 ? fleet : cluster.fleet(), name);
            if (member.gpuNode() == null) {
                throw new BadInputException("gpunode does not run on node " + member.name()
                        + "; see: kubectl gpunode why " + member.name());
            }
            if (cluster.patch(member.node(), NodeRetry.change(Instant.now()))) {
                return NodeRetry.of(member);
            }
        }
        throw new IllegalStateException("node " + name + " keeps changing; try again");
    }
}
