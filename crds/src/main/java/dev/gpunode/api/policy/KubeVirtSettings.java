package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Default;

/** What gpunode may change in KubeVirt. */
public record KubeVirtSettings(
        @Default("false")
        @JsonPropertyDescription(
                "If true, gpunode keeps an entry for each of this policy's devices in the permittedHostDevices of the KubeVirt resource. It does not change entries that it did not add.")
        boolean permitDevices) {}
