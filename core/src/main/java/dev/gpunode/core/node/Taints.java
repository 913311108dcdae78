package dev.gpunode.core.node;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import io.fabric8.kubernetes.api.model.Taint;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The taint of a grant, and the annotations that keep the cluster autoscaler and Karpenter from removing a tainted node. */
public final class Taints {
    /** Maps each annotation for an autoscaler to the annotation that holds its earlier value. */
    private static final Map<String, String> GUARDS = Map.ofEntries(
            Map.entry(WellKnownKeys.SCALE_DOWN_DISABLED, WellKnownKeys.SCALE_DOWN_WAS),
            Map.entry(WellKnownKeys.DO_NOT_DISRUPT, WellKnownKeys.DO_NOT_DISRUPT_WAS));

    private Taints() {}

    /** Gives the node the taint of that grant, or no taint. The result is empty if the node has that already. */
    static Optional<NodeAction> set(NodeView node, Optional<String> grant) {
        if (grant.equals(node.taintedBy())) {
            return Optional.empty();
        }
        return grant.map(id -> add(node, id)).or(() -> remove(node));
    }

    private static NodeAction add(NodeView node, String grant) {
        var taints = without(node, WellKnownKeys.TRANSITION_TAINT);
        taints.add(new Taint("NoSchedule", WellKnownKeys.TRANSITION_TAINT, null, grant));
        var change = NodeChange.NONE.withTaints(taints);
        for (var guard : GUARDS.entrySet()) {
            var earlier = node.annotations().getOrDefault(guard.getKey(), "");
            if (!earlier.equals("true")) {
                change = change.annotate(guard.getKey(), "true").annotate(guard.getValue(), earlier);
            }
        }
        return new NodeAction.PatchNode(change, "add the taint of grant " + grant);
    }

    /** Removes the taint and restores the annotations. The result is empty if the node has neither. */
    public static Optional<NodeAction> remove(NodeView node) {
        return remove(node, "remove the taint");
    }

    static Optional<NodeAction> remove(NodeView node, String purpose) {
        if (node.taintedBy().isEmpty() && GUARDS.values().stream().noneMatch(node.annotations()::containsKey)) {
            return Optional.empty();
        }
        var change = NodeChange.NONE.withTaints(without(node, WellKnownKeys.TRANSITION_TAINT));
        for (var guard : GUARDS.entrySet()) {
            var earlier = node.annotations().get(guard.getValue());
            change = change.annotate(guard.getValue(), null);
            if (earlier != null && "true".equals(node.annotations().get(guard.getKey()))) {
                change = change.annotate(guard.getKey(), earlier.isEmpty() ? null : earlier);
            }
        }
        return Optional.of(new NodeAction.PatchNode(change, purpose));
    }

    /** The result is empty if the node is in that state already. */
    static Optional<NodeAction> setQuarantine(NodeView node, boolean wanted) {
        if (node.isQuarantined() == wanted) {
            return Optional.empty();
        }
        var taints = without(node, WellKnownKeys.UNHEALTHY_TAINT);
        if (wanted) {
            taints.add(new Taint("NoSchedule", WellKnownKeys.UNHEALTHY_TAINT, null, null));
        }
        return Optional.of(new NodeAction.PatchNode(
                NodeChange.NONE.withTaints(taints), wanted ? "quarantine the node" : "end the quarantine"));
    }

    /** Returns the change that removes all taints of gpunode, and restores the annotations. */
    public static NodeChange removeAll(NodeView node) {
        var change = remove(node).orElse(null) instanceof NodeAction.PatchNode patch ? patch.change() : NodeChange.NONE;
        var taints = without(node, WellKnownKeys.TRANSITION_TAINT);
        return taints.removeIf(taint -> taint.getKey().equals(WellKnownKeys.UNHEALTHY_TAINT))
                ? change.withTaints(taints)
                : change;
    }

    static Optional<NodeAction> removeStartupTaint(NodeView node, @Nullable String key) {
        if (!node.hasTaint(key)) {
            return Optional.empty();
        }
        var change = NodeChange.NONE.withTaints(without(node, key));
        return Optional.of(new NodeAction.PatchNode(change, "remove the startup taint " + key));
    }

    private static List<Taint> without(NodeView node, @Nullable String key) {
        var taints = new ArrayList<>(node.taints());
        taints.removeIf(taint -> taint.getKey().equals(key));
        return taints;
    }
}
