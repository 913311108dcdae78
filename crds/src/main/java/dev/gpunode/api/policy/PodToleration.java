package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import org.jspecify.annotations.Nullable;

/** A Kubernetes toleration. */
public record PodToleration(
        @JsonPropertyDescription(
                "The key of the taint. If it is unset and the operator is Exists, every taint is tolerated.")
        @Nullable
        String key,

        @JsonPropertyDescription("The operator, which is Equal or Exists. The default is Equal.") @Nullable
        String operator,

        @JsonPropertyDescription("The value of the taint, for the operator Equal.") @Nullable
        String value,

        @JsonPropertyDescription(
                "The effect of the taint: NoSchedule, PreferNoSchedule or NoExecute. If it is unset, every effect is tolerated.")
        @Nullable
        String effect,

        @JsonPropertyDescription("How many seconds the pod may stay on a node with a matching NoExecute taint.")
        @Nullable
        Long tolerationSeconds) {

    public static PodToleration of(String taintKey) {
        return new PodToleration(taintKey, "Exists", null, null, null);
    }
}
