package dev.gpunode.cli.fleet;

import dev.gpunode.api.Messages;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.policy.RememberedRollout;
import dev.gpunode.core.rollout.RevisionPinning;
import java.time.Instant;
import java.util.List;
import java.util.Optional;

/**
 * The result of {@code retry} for a policy.
 *
 * @param nodes the nodes that report a failure, and will try again
 * @param forgotten the nodes that failed but no longer report it, for example because their Node was deleted
 */
public record PolicyRetry(String policy, List<String> nodes, List<String> forgotten) implements CommandResult {
    /** Returns a retry if the argument names a policy, or a failed node that only its policy still remembers. */
    public static Optional<PolicyRetry> forArgument(ClusterSnapshot cluster, String argument) {
        if (argument.matches("(?i)(gnp|policy|gpunodepolic[a-z.]*)/.*")) {
            return Optional.of(of(cluster, cluster.requirePolicy(argument)));
        }
        var name = ClusterSnapshot.withoutKind(argument);
        var node = cluster.node(name);
        if (node.map(ManagedNode::gpuNode).isPresent()) {
            return Optional.empty();
        }
        for (var policy : cluster.policies()) {
            if (RememberedRollout.failuresOf(policy).contains(name)) {
                // The nodes that still report a failure keep it.
                return Optional.of(new PolicyRetry(policy.name(), List.of(), of(cluster, policy).forgotten));
            }
        }
        return node.isPresent() ? Optional.empty() : cluster.policy(argument).map(policy -> of(cluster, policy));
    }

    private static PolicyRetry of(ClusterSnapshot cluster, GpuNodePolicy policy) {
        var failed = cluster.nodeNames(policy, node -> RevisionPinning.hasFailed(node, policy));
        var forgotten = RememberedRollout.failuresOf(policy).stream().filter(name -> !failed.contains(name));
        return new PolicyRetry(policy.name(), failed, forgotten.toList());
    }

    @Override
    public void describe(TextBuilder text, Instant now) {
        if (!nodes.isEmpty()) {
            text.line("Policy " + policy + " will be tried again on " + Messages.some(nodes) + ".");
        }
        if (!forgotten.isEmpty()) {
            text.line("Policy " + policy + " will forget that it failed on " + Messages.some(forgotten) + ".");
        } else if (nodes.isEmpty()) {
            text.line("Policy " + policy + " has no failure to retry. Nothing was changed.");
        }
    }
}
