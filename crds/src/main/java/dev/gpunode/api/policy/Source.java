package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonProperty;

/** Who provides a part of the GPU software. */
public enum Source {
    @JsonProperty("Auto")
    AUTO,
    @JsonProperty("Host")
    HOST,
    @JsonProperty("Managed")
    MANAGED,
    @JsonProperty("External")
    EXTERNAL
}
