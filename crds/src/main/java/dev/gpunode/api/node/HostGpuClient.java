package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Required;

/** Something on the host that uses the GPUs, and that gpunode can stop and start again. */
public record HostGpuClient(
        @Required @JsonPropertyDescription("The kind of client.")
        Kind kind,

        @Required @JsonPropertyDescription("The name of the systemd unit, the console or the kernel module.")
        String name) {

    /** The kinds of client, in the order in which they are stopped. */
    public enum Kind {
        @JsonProperty("Service")
        SERVICE,
        @JsonProperty("Console")
        CONSOLE,
        @JsonProperty("Module")
        MODULE
    }
}
