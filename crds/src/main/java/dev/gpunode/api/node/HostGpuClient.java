package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Required;

/** A user of the host's GPUs that gpunode knows how to stop and start again. */
public record HostGpuClient(
        @Required @JsonPropertyDescription("What it is.") Kind kind,

        @Required @JsonPropertyDescription("The systemd unit, the console or the kernel module.")
        String name) {

    /** In the order of stopping. */
    public enum Kind {
        @JsonProperty("Service")
        SERVICE,
        @JsonProperty("Console")
        CONSOLE,
        @JsonProperty("Module")
        MODULE
    }
}
