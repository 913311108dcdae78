package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonProperty;

/** How the device plugin names MIG instances. */
public enum MigStrategy {
    @JsonProperty("Mixed")
    MIXED,
    @JsonProperty("Single")
    SINGLE
}
