package dev.gpunode.operator.cluster;

import dev.gpunode.core.cluster.PodView;
import io.fabric8.kubernetes.api.model.LabelSelector;
import io.fabric8.kubernetes.api.model.LabelSelectorRequirement;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.policy.v1.PodDisruptionBudget;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Adds up what several evictions would take from their budgets, after each has passed a dry run alone. As in
 * pkg/registry/core/pod/storage/eviction.go in Kubernetes, a pod that is not ready then takes nothing.
 */
final class DisruptionBudgets {
    private DisruptionBudgets() {}

    /** Returns a cause for the uid of each pod whose budget is too small. All objects are in one namespace. */
    static Map<String, String> exceededBy(List<PodDisruptionBudget> budgets, List<Pod> pods) {
        var refusals = new HashMap<String, String>();
        for (var budget : budgets) {
            var selector = budget.getSpec().getSelector();
            var covered = pods.stream()
                    .filter(pod -> PodView.isReady(pod)
                            && selects(selector, pod.getMetadata().getLabels()))
                    .toList();
            int allowed = Optional.ofNullable(budget.getStatus())
                    .map(status -> status.getDisruptionsAllowed())
                    .orElse(0);
            if (covered.size() > allowed) {
                var why =
                        "The disruption budget %s allows the eviction of %d of the %d pods that it covers on this node"
                                .formatted(budget.getMetadata().getName(), allowed, covered.size());
                covered.forEach(pod -> refusals.put(pod.getMetadata().getUid(), why));
            }
        }
        return refusals;
    }

    /** In policy/v1, a missing selector selects no pod, and an empty one selects every pod. */
    private static boolean selects(@Nullable LabelSelector selector, Map<String, String> labels) {
        return selector != null
                && labels.entrySet().containsAll(selector.getMatchLabels().entrySet())
                && selector.getMatchExpressions().stream().allMatch(rule -> meets(rule, labels.get(rule.getKey())));
    }

    private static boolean meets(LabelSelectorRequirement rule, @Nullable String value) {
        return switch (rule.getOperator()) {
            case "In" -> value != null && rule.getValues().contains(value);
            case "NotIn" -> value == null || !rule.getValues().contains(value);
            case "Exists" -> value != null;
            case "DoesNotExist" -> value == null;
            default -> true;
        };
    }
}
