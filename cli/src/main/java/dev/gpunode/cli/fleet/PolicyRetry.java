package dev.gpunode.cli.fleet;

import dev.gpunode.api.Messages;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.RolloutMemory;
import dev.gpunode.cli.text.Serializer;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.rollout.RevisionPinning;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * What {@code retry} does for a whole policy.
 *
 * @param nodes the nodes that report a failure, and try again
 * @param forgotten the nodes that failed and no longer report it, as when their Node was deleted
 */
public record PolicyRetry(String policy, List<String> nodes, List<String> forgotten) implements CommandResult {

    public static PolicyRetry of(ClusterSnapshot fleet, GpuNodePolicy policy) {
        var failed = fleet.membersOf(policy).stream()
                .filter(member -> RevisionPinning.hasFailed(member, policy))
                .map(ManagedNode::name)
                .toList();
        return new PolicyRetry(
                policy.name(),
                failed,
                RolloutMemory.failuresOf(policy).stream()
                        .filter(name -> !failed.contains(name))
                        .toList());
    }

    /** For a failed node that is gone. The nodes that still report a failure keep it. */
    public static Optional<PolicyRetry> remembering(ClusterSnapshot fleet, String node) {
        return fleet.policies().stream()
                .filter(policy -> RolloutMemory.failuresOf(policy).contains(node))
                .findFirst()
                .map(policy -> new PolicyRetry(policy.name(), List.of(), of(fleet, policy).forgotten));
    }

    public static String patch(Instant now) {
        return Serializer.tree(Map.of("metadata", Map.of("annotations", Map.of(WellKnownKeys.RETRY, now.toString()))))
                .toString();
    }

    @Override
    public TextBuilder page(Instant now) {
        var page = new TextBuilder();
        if (!nodes.isEmpty()) {
            page.line("Policy " + policy + " will be tried again on " + Messages.some(nodes) + ".");
        }
        if (!forgotten.isEmpty()) {
            page.line("Policy " + policy + " will forget that it failed on " + Messages.some(forgotten) + ".");
        }
        return nodes.isEmpty() && forgotten.isEmpty()
                ? page.line("Policy " + policy + " has no failure to retry. Nothing was changed.")
                : page;
    }
}
