package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonProperty;

/** Whether gpunode may take a GPU from something on the host that is using it. */
public enum Consent {
    @JsonProperty("Refuse")
    REFUSE,
    @JsonProperty("TakeOver")
    TAKE_OVER
}
