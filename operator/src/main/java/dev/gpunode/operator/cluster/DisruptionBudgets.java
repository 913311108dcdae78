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
 * Adds up what several evictions would take from their budgets. Each has passed a dry run alone. The rules are those of
 * pkg/registry/core/pod/storage/eviction.go in Kubernetes: a pod that is not ready then takes nothing.
 */
final class DisruptionBudgets {
    private DisruptionBudgets() {}

    /** The pods that share a budget which cannot spare them all, by uid. Pods and budgets are of one namespace. */
    static Map<String, String> overdrawn(List<PodDisruptionBudget> budgets, List<Pod> pods) {
        var refusals = new HashMap<String, String>();
        for (var budget : budgets) {
            var covered = pods.stream()
                    .filter(pod -> PodView.isReady(pod)
                            && selects(
                                    budget.getSpec().getSelector(),
                                    pod.getMetadata().getLabels()))
                    .toList();
            int allowed = Optional.ofNullable(budget.getStatus())
                    .map(status -> status.getDisruptionsAllowed())
                    .orElse(0);
            if (covered.size() > allowed) {
                var why = "The disruption budget " + budget.getMetadata().getName() + " lets " + allowed + " of the "
                        + covered.size() + " pods that it has on this node go";
                covered.forEach(pod -> refusals.put(pod.getMetadata().getUid(), why));
            }
        }
        return refusals;
    }

    /** In policy/v1 an absent selector selects no pod, and an empty one every pod. */
    private static boolean selects(@Nullable LabelSelector selector, Map<String, String> labels) {
        return selector != null
                && labels.entrySet().containsAll(selector.getMatchLabels().entrySet())
                && selector.getMatchExpressions().stream()
                        .allMatch(requirement -> meets(requirement, labels.get(requirement.getKey())));
    }

    private static boolean meets(LabelSelectorRequirement requirement, @Nullable String value) {
        return switch (requirement.getOperator()) {
            case "In" -> value != null && requirement.getValues().contains(value);
            case "NotIn" -> value == null || !requirement.getValues().contains(value);
            case "Exists" -> value != null;
            case "DoesNotExist" -> value == null;
            default -> true;
        };
    }
}
