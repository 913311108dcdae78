package dev.gpunode.operator.reconcile;

import dev.gpunode.core.prepare.StartingPod;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The cached pull pods, and the operand pods that are not ready. */
public final class StartingPods {
    private final Map<String, StartingPod> byKey = new HashMap<>();
    private final Map<String, Map<String, StartingPod>> byNode = new HashMap<>();

    /** Returns the pod if the change may affect a decision about its node. */
    synchronized Optional<StartingPod> put(String key, @Nullable StartingPod seen) {
        var before = byKey.remove(key);
        if (before != null) {
            byNode.computeIfPresent(
                    before.node(), (node, pods) -> pods.remove(key) != null && pods.isEmpty() ? null : pods);
        }
        var after = seen == null ? null : seen.after(before);
        if (after != null) {
            byKey.put(key, after);
            byNode.computeIfAbsent(after.node(), node -> new TreeMap<>()).put(key, after);
        }
        return Optional.ofNullable(after == null ? before : after)
                .filter(pod -> !Objects.equals(before, after)
                        && (pod.pullsOnly() || pod.trouble() != null || (before != null && before.trouble() != null)));
    }

    synchronized List<StartingPod> operandPodsOn(String node) {
        return on(node).filter(pod -> !pod.pullsOnly()).toList();
    }

    synchronized List<StartingPod> pullPodsOn(String node) {
        return on(node).filter(StartingPod::pullsOnly).toList();
    }

    synchronized List<StartingPod> pullPods() {
        return byKey.values().stream().filter(StartingPod::pullsOnly).toList();
    }

    private Stream<StartingPod> on(String node) {
        return byNode.getOrDefault(node, Map.of()).values().stream();
    }
}
