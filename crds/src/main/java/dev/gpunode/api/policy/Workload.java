package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonProperty;

/** What a GPU is used for. */
public enum Workload {
    @JsonProperty("Container")
    CONTAINER,
    @JsonProperty("Passthrough")
    PASSTHROUGH,
    @JsonProperty("Vgpu")
    VGPU,
    @JsonProperty("Unmanaged")
    UNMANAGED;

    public boolean needsNvidia() {
        return this == CONTAINER || this == VGPU;
    }
}
