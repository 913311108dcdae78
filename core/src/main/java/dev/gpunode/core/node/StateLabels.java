package dev.gpunode.core.node;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.cluster.ForeignManager;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.fleet.ManagedNode;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Maintains the state labels of NVIDIA's MIG and vGPU managers on nodes that have their config labels, because scripts wait on them. */
final class StateLabels {
    private StateLabels() {}

    /** The labels belong to the other manager while that manager conflicts with gpunode. */
    static Optional<NodeAction> update(ManagedNode managed, Reason ready) {
        var state = ready == Reason.CONVERGED ? "success" : ready.needsAdmin() ? "failed" : "pending";
        return managed.policy()
                .filter(policy -> !policy.leaving() && ready != Reason.CONFLICTING_MANAGER)
                .flatMap(policy -> set(managed, policy, state));
    }

    static Optional<NodeAction> removeIfPolicyLeaves(ManagedNode managed) {
        return managed.policy().filter(GpuNodePolicy::leaving).flatMap(policy -> set(managed, policy, null));
    }

    private static Optional<NodeAction> set(ManagedNode managed, GpuNodePolicy policy, @Nullable String state) {
        var labels = managed.node().labels();
        var change = NodeChange.NONE;
        for (var manager : List.of(ForeignManager.MIG, ForeignManager.VGPU)) {
            var config = manager == ForeignManager.MIG ? "nvidia.com/mig.config" : "nvidia.com/vgpu.config";
            if (labels.containsKey(config)
                    && replaces(policy, manager, labels)
                    && !Objects.equals(state, labels.get(config + ".state"))) {
                change = change.label(config + ".state", state);
            }
        }
        if (change.labels().isEmpty() || managed.skew().isPresent()) {
            return Optional.empty();
        }
        var keys = Messages.some(change.labels().keySet());
        var purpose = state == null ? "remove " + keys : "set " + keys + " to " + state;
        return Optional.of(new NodeAction.PatchNode(change, purpose));
    }

    /** A manager that is enabled keeps its label, unless the policy does its job. */
    private static boolean replaces(GpuNodePolicy policy, ForeignManager manager, Map<String, String> labels) {
        return Set.of("false", "").contains(labels.getOrDefault(manager.deployLabel(), "false"))
                || policy.getSpec().target().uses().stream()
                        .anyMatch(use -> manager == ForeignManager.MIG ? use.mig() != null : use.vgpu() != null);
    }
}
