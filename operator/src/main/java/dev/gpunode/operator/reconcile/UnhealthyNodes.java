package dev.gpunode.operator.reconcile;

import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.health.HealthBreaker;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Counts the nodes of each policy, and lists those that have faults, so that a node's reconcile does not visit the fleet. Not thread-safe. */
final class UnhealthyNodes {
    private final Map<String, String> policyOf = new HashMap<>();
    private final Map<String, Integer> sizes = new HashMap<>();
    private final Map<String, Set<String>> unhealthy = new HashMap<>();

    /** The policies whose breaker was open after the last change. */
    private final Set<String> open = new HashSet<>();

    /** Records a node, or removes it if it is null. Returns the faulty nodes of each policy whose breaker has opened or closed as a result. */
    List<String> put(String name, @Nullable ManagedNode node, Map<String, GpuNodePolicy> policies) {
        var policy =
                node == null ? null : node.policy().map(GpuNodePolicy::name).orElse(null);
        var former = policy == null ? policyOf.remove(name) : policyOf.put(name, policy);
        if (former != null) {
            sizes.computeIfPresent(former, (same, size) -> size == 1 ? null : size - 1);
            unhealthy.computeIfPresent(former, (same, names) -> names.remove(name) && names.isEmpty() ? null : names);
        }
        if (node != null && policy != null) {
            sizes.merge(policy, 1, Integer::sum);
            if (node.hasFaults()) {
                unhealthy.computeIfAbsent(policy, same -> new HashSet<>()).add(name);
            }
        }
        var concerned = new ArrayList<String>();
        for (var touched :
                Stream.of(former, policy).filter(Objects::nonNull).distinct().toList()) {
            var found = policies.get(touched);
            boolean isOpen = found != null && live(found).isOpen();
            boolean changed = isOpen ? open.add(touched) : open.remove(touched);
            if (changed) {
                concerned.addAll(unhealthy.getOrDefault(touched, Set.of()));
            }
        }
        return concerned;
    }

    HealthBreaker breakerOf(GpuNodePolicy policy) {
        var live = live(policy);
        return new HealthBreaker(Set.copyOf(live.unhealthy()), live.limit());
    }

    /** The result shares the set of faulty nodes, so it must not leave this class. */
    private HealthBreaker live(GpuNodePolicy policy) {
        return HealthBreaker.of(
                policy, unhealthy.getOrDefault(policy.name(), Set.of()), sizes.getOrDefault(policy.name(), 0));
    }
}
