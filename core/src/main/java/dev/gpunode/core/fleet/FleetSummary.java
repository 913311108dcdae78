package dev.gpunode.core.fleet;

import dev.gpunode.api.policy.GpuNodePolicy;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;

/**
 * The fleet, abridged: one Ready node stands for those like it, so that a pass costs what the nodes that need attention cost.
 *
 * @param unlisted how many further nodes a member stands for, by its name
 */
public record FleetSummary(List<ManagedNode> members, Map<String, Integer> unlisted) {
    public static FleetSummary of(List<ManagedNode> members) {
        return new FleetSummary(members, Map.of());
    }

    /** The nodes that the policy governs or ties for. */
    public FleetSummary under(GpuNodePolicy policy) {
        return new FleetSummary(
                members.stream()
                        .filter(member -> member.selection().includes(policy))
                        .toList(),
                unlisted);
    }

    public int size() {
        return count(member -> true);
    }

    public int count(Predicate<ManagedNode> test) {
        int count = 0;
        for (var member : members) {
            count += test.test(member) ? 1 + unlisted.getOrDefault(member.name(), 0) : 0;
        }
        return count;
    }
}
