package dev.gpunode.core.fleet;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.cluster.NodeView;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;

/**
 * The policies of the highest priority among those that select a node.
 *
 * @param winners more than one is a conflict
 * @param outranked the names of the other policies that select it
 */
public record PolicyMatch(List<GpuNodePolicy> winners, List<String> outranked) {
    private static final List<String> GPU_LABELS = List.of(
            "nvidia.com/gpu.present",
            "feature.node.kubernetes.io/pci-10de.present",
            "feature.node.kubernetes.io/pci-0300_10de.present",
            "feature.node.kubernetes.io/pci-0302_10de.present");

    public static final PolicyMatch NONE = new PolicyMatch(List.of(), List.of());

    // SHIM: use NONE
    public PolicyMatch(List<GpuNodePolicy> winners) {
        this(winners, List.of());
    }

    public static PolicyMatch of(NodeView node, Collection<GpuNodePolicy> policies) {
        var all = policies.stream()
                .filter(policy -> policy.getSpec().nodeSelector().selects(node.labels()))
                .toList();
        // A deleted policy yields to any other, so that a node is not restored only to be changed again.
        var living =
                all.stream().filter(policy -> !policy.isMarkedForDeletion()).toList();
        var selecting = living.isEmpty() ? all : living;
        if (selecting.size() < 2) {
            return new PolicyMatch(selecting);
        }
        int highest = selecting.stream()
                .mapToInt(policy -> policy.getSpec().priority())
                .max()
                .orElse(0);
        return new PolicyMatch(
                selecting.stream()
                        .filter(policy -> policy.getSpec().priority() == highest)
                        .sorted(Comparator.comparing(GpuNodePolicy::name))
                        .toList(),
                selecting.stream()
                        .filter(policy -> policy.getSpec().priority() < highest)
                        .map(GpuNodePolicy::name)
                        .sorted()
                        .toList());
    }

    /** True where a discovery tool says that the node has an NVIDIA device. */
    public static boolean isLabelledAsGpuNode(NodeView node) {
        return GPU_LABELS.stream().anyMatch(key -> "true".equals(node.labels().get(key)));
    }

    public Optional<GpuNodePolicy> policy() {
        return winners.size() == 1 ? Optional.of(winners.get(0)) : Optional.empty();
    }

    /** A policy that this release cannot act on still wins its nodes, so that they do not fall to another. */
    Optional<StatusReason> skew() {
        return winners.stream()
                .filter(winner -> winner.skew().isPresent())
                .findFirst()
                .flatMap(GpuNodePolicy::skew);
    }

    public boolean isSelectedBy(String policy) {
        return outranked.contains(policy)
                || winners.stream().anyMatch(winner -> winner.name().equals(policy));
    }

    public boolean includes(GpuNodePolicy policy) {
        return winners.stream().anyMatch(winner -> winner.name().equals(policy.name()));
    }

    /**
     * What the node is to do. A revision that names device ids is held back until each is known to be on some node: with a
     * mistyped id, the GPUs that its rule was meant to spare would otherwise move.
     */
    public Optional<Assignment> assignment() {
        return policy().filter(policy -> policy.skew().isEmpty())
                .flatMap(policy -> Assignment.of(policy).filter(assignment -> {
                    var status = policy.getStatus();
                    boolean matched = assignment.revision().equals(status.revision())
                            && status.unmatchedDeviceIds().isEmpty();
                    return matched
                            || assignment.restores()
                            || assignment.target().deviceIds().isEmpty();
                }));
    }

    public Optional<StatusReason> conflict(String node) {
        var names = winners.stream().map(GpuNodePolicy::name).toList();
        return names.size() < 2
                ? Optional.empty()
                : Optional.of(StatusReason.of(
                        Reason.POLICY_CONFLICT,
                        "Policies " + Messages.some(names) + " select node " + node
                                + " with the same priority, so it is left"
                                + " as it is. Raise the spec.priority of one, or narrow a nodeSelector.",
                        Remedy.edit("spec.priority")));
    }
}
