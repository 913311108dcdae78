package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonProperty;

/** What it takes to repair a fault, from the least to the most. */
public enum FaultClass {
    /** The GPU is fine. The finding is only recorded. */
    @JsonProperty("Ignore")
    IGNORE,
    @JsonProperty("Reset")
    RESET,
    @JsonProperty("Reboot")
    REBOOT,
    /** Only a person can repair it. */
    @JsonProperty("Service")
    SERVICE
}
