package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonProperty;

/** A kind of pod whose eviction would destroy work. gpunode waits for such a pod, unless {@code rollout.alsoEvict} lists its kind. */
public enum Protection {
    @JsonProperty("BarePods")
    BARE_PODS,
    @JsonProperty("LocalData")
    LOCAL_DATA,
    @JsonProperty("DoNotDisrupt")
    DO_NOT_DISRUPT
}
