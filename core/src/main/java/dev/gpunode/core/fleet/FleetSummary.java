package dev.gpunode.core.fleet;

import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.health.HealthBreaker;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/**
 * The nodes of the fleet, with similar Ready nodes grouped and counted. The cost of a reconcile then depends only on the nodes that need
 * attention.
 *
 * @param unlisted how many more nodes each listed node represents, by its name
 */
public record FleetSummary(List<ManagedNode> members, Map<String, Integer> unlisted) {
    /** Lists every node by itself. */
    public static FleetSummary of(List<ManagedNode> members) {
        return new FleetSummary(members, Map.of());
    }

    /** The nodes that the policy governs or ties for. */
    public FleetSummary under(GpuNodePolicy policy) {
        var own = members.stream().filter(node -> node.selection().includes(policy));
        return new FleetSummary(own.toList(), unlisted);
    }

    /** The breaker of a policy, if these are its nodes. A node with a fault is never grouped. */
    public HealthBreaker breakerOf(GpuNodePolicy policy) {
        var unhealthy = members.stream().filter(ManagedNode::hasFaults).map(ManagedNode::name);
        return HealthBreaker.of(policy, unhealthy.collect(Collectors.toSet()), size());
    }

    public int size() {
        return count(node -> true);
    }

    public int count(Predicate<ManagedNode> test) {
        var counted = members.stream().filter(test);
        return counted.mapToInt(node -> 1 + unlisted.getOrDefault(node.name(), 0))
                .sum();
    }
}
