package dev.gpunode.core.fleet;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.policy.PolicySkew;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Collectors;

/**
 * The policies that select a node.
 *
 * @param winners the policies with the highest priority. More than one is a conflict
 * @param outranked the names of the other policies
 * @param existing every policy of the cluster, whether or not it selects the node
 */
public record PolicyMatch(List<GpuNodePolicy> winners, List<String> outranked, Collection<GpuNodePolicy> existing) {
    public static final PolicyMatch NONE = new PolicyMatch(List.of(), List.of(), List.of());

    private static final List<String> GPU_LABELS = List.of(
            WellKnownKeys.GPU_PRESENT,
            "feature.node.kubernetes.io/pci-10de.present",
            "feature.node.kubernetes.io/pci-0300_10de.present",
            "feature.node.kubernetes.io/pci-0302_10de.present");

    public static PolicyMatch of(NodeView node, Collection<GpuNodePolicy> policies) {
        var selecting =
                policies.stream().filter(it -> it.getSpec().nodeSelector().selects(node.labels()));
        var all = selecting.sorted(Comparator.comparing(GpuNodePolicy::name)).toList();
        if (all.size() < 2) {
            return new PolicyMatch(all, List.of(), policies);
        }
        // A deleted policy yields to any other, so that a node is not restored only to be changed again.
        var live = all.stream().filter(policy -> !policy.isMarkedForDeletion()).toList();
        var rivals = live.isEmpty() ? all : live;
        TreeMap<Integer, List<GpuNodePolicy>> byPriority = rivals.stream()
                .collect(Collectors.groupingBy(
                        policy -> policy.getSpec().priority(), TreeMap::new, Collectors.toList()));
        var winners = byPriority.pollLastEntry().getValue();
        var outranked = byPriority.values().stream().flatMap(List::stream).map(GpuNodePolicy::name);
        return new PolicyMatch(winners, outranked.sorted().toList(), policies);
    }

    /** Whether a discovery tool says that the node has an NVIDIA device. */
    public static boolean isLabelledAsGpuNode(NodeView node) {
        return GPU_LABELS.stream().anyMatch(key -> "true".equals(node.labels().get(key)));
    }

    public Optional<GpuNodePolicy> policy() {
        return winners.size() == 1 ? Optional.of(winners.get(0)) : Optional.empty();
    }

    /** A policy that this release cannot act on still wins its nodes, so that no other policy takes them over. */
    Optional<StatusReason> skew() {
        return winners.stream()
                .flatMap(winner -> PolicySkew.of(winner).stream())
                .findFirst();
    }

    public boolean isSelectedBy(String policy) {
        return outranked.contains(policy)
                || winners.stream().anyMatch(winner -> winner.name().equals(policy));
    }

    /** Whether the policy governs the node or ties for it. */
    public boolean includes(GpuNodePolicy policy) {
        return winners.stream().anyMatch(winner -> winner.name().equals(policy.name()));
    }

    /**
     * The current revision of the policy. A revision that names device IDs is not assigned until each is found on some node. Otherwise
     * a mistyped ID would change the GPUs that its rule was meant to exclude.
     */
    public Optional<Assignment> assignment() {
        var policy = policy().orElse(null);
        if (policy == null || skew().isPresent() || !(policy.isResolved() || policy.leaving())) {
            return Optional.empty();
        }
        var status = policy.getStatus();
        return Assignment.of(policy)
                .filter(assignment -> assignment.restores()
                        || assignment.target().deviceIds().isEmpty()
                        || (assignment.revision().equals(status.revision())
                                && status.unmatchedDeviceIds().isEmpty()));
    }

    public Optional<StatusReason> conflict(String node) {
        if (winners.size() < 2) {
            return Optional.empty();
        }
        var names = Messages.some(winners.stream().map(GpuNodePolicy::name).toList());
        var message =
                "Policies %s select node %s with the same priority, so the node is not changed. Increase spec.priority in one of them, or narrow a nodeSelector."
                        .formatted(names, node);
        return Optional.of(StatusReason.of(Reason.POLICY_CONFLICT, message, Remedy.edit("spec.priority")));
    }
}
