package dev.gpunode.core.node;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.node.GpuNodeStatus;
import dev.gpunode.api.policy.GpuUse;
import dev.gpunode.api.policy.Target;
import dev.gpunode.core.cluster.ForeignManager;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The labels that scripts written for NVIDIA's managers wait on, for nodes that have those managers' configuration labels. */
record StateLabels(NodeView node, Target target) {
    /** While the other manager is in gpunode's way, the labels are its own. */
    Optional<NodeAction> follow(GpuNodeStatus status) {
        return Condition.find(status.conditions(), Condition.READY)
                .map(ready -> Reason.of(ready.reason()))
                .filter(reason -> reason != Reason.CONFLICTING_MANAGER)
                .flatMap(reason ->
                        set(reason == Reason.CONVERGED ? "success" : reason.needsAdmin() ? "failed" : "pending"));
    }

    Optional<NodeAction> remove() {
        return set(null);
    }

    private Optional<NodeAction> set(@Nullable String state) {
        var change = NodeChange.NONE;
        var keys = Stream.concat(
                        ours("nvidia.com/vgpu.config", ForeignManager.VGPU, GpuUse::vgpu).stream(),
                        ours("nvidia.com/mig.config", ForeignManager.MIG, GpuUse::mig).stream())
                .toList();
        for (var key : keys) {
            change = Objects.equals(state, node.labels().get(key)) ? change : change.label(key, state);
        }
        return change.labels().isEmpty()
                ? Optional.empty()
                : Optional.of(new NodeAction.PatchNode(
                        change, "set " + Messages.some(change.labels().keySet()) + " to " + state));
    }

    /** A manager that is switched on keeps its label, unless the policy does its job. */
    private List<String> ours(String configuration, ForeignManager manager, Function<GpuUse, @Nullable Object> layout) {
        if (!node.labels().containsKey(configuration)) {
            return List.of();
        }
        boolean taken = target.uses().stream().anyMatch(use -> layout.apply(use) != null)
                || Set.of("false", "").contains(node.labels().getOrDefault(manager.deployLabel(), "false"));
        return taken ? List.of(configuration + ".state") : List.of();
    }
}
