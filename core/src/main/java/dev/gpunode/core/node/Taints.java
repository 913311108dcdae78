package dev.gpunode.core.node;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import io.fabric8.kubernetes.api.model.Taint;
import io.fabric8.kubernetes.api.model.TaintBuilder;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** The taint of a grant, and the annotations that keep the cluster autoscaler and Karpenter away while it is there. */
public final class Taints {
    /** Each annotation that keeps an autoscaler away, and the one that holds its earlier value. */
    private static final Map<String, String> GUARDS = Map.of(
            WellKnownKeys.SCALE_DOWN_DISABLED,
            WellKnownKeys.SCALE_DOWN_WAS,
            WellKnownKeys.DO_NOT_DISRUPT,
            WellKnownKeys.DO_NOT_DISRUPT_WAS);

    private Taints() {}

    static NodeAction add(NodeView node, String grant) {
        var taints = new ArrayList<>(others(node));
        taints.add(new TaintBuilder()
                .withKey(WellKnownKeys.TRANSITION_TAINT)
                .withValue(grant)
                .withEffect("NoSchedule")
                .build());
        var change = NodeChange.NONE.withTaints(taints);
        for (var guard : GUARDS.entrySet()) {
            var earlier = node.annotations().getOrDefault(guard.getKey(), "");
            if (!earlier.equals("true")) {
                change = change.annotate(guard.getKey(), "true").annotate(guard.getValue(), earlier);
            }
        }
        return new NodeAction.PatchNode(change, "taint for grant " + grant);
    }

    /** Empty when the node has nothing of ours to remove. */
    public static Optional<NodeAction> remove(NodeView node) {
        if (GUARDS.values().stream().noneMatch(node.annotations()::containsKey)
                && node.taintedBy().isEmpty()) {
            return Optional.empty();
        }
        var change = NodeChange.NONE.withTaints(others(node));
        for (var guard : GUARDS.entrySet()) {
            var earlier = node.annotations().get(guard.getValue());
            change = change.annotate(guard.getValue(), null);
            if (earlier != null && "true".equals(node.annotations().get(guard.getKey()))) {
                change = change.annotate(guard.getKey(), earlier.isEmpty() ? null : earlier);
            }
        }
        return Optional.of(new NodeAction.PatchNode(change, "remove the taint"));
    }

    static Optional<NodeAction> lift(NodeView node, String key) {
        return Optional.of(without(node, key))
                .filter(rest -> rest.size() < node.taints().size())
                .map(rest ->
                        new NodeAction.PatchNode(NodeChange.NONE.withTaints(rest), "remove the startup taint " + key));
    }

    private static List<Taint> others(NodeView node) {
        return without(node, WellKnownKeys.TRANSITION_TAINT);
    }

    private static List<Taint> without(NodeView node, String key) {
        return node.taints().stream()
                .filter(taint -> !taint.getKey().equals(key))
                .toList();
    }
}
