package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonProperty;

/** Who gets the NVSwitches of a board whose GPUs are passed through. */
public enum NvSwitches {
    @JsonProperty("Host")
    HOST,
    @JsonProperty("Passthrough")
    PASSTHROUGH
}
