package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonProperty;

/** How pods get their GPUs. */
public enum AllocationMode {
    @JsonProperty("DevicePlugin")
    DEVICE_PLUGIN,
    /** Dynamic Resource Allocation. */
    @JsonProperty("Dra")
    DRA
}
