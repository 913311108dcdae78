package dev.gpunode.api;

import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Required;
import java.time.Instant;
import java.util.List;
import java.util.Optional;

/** A standard Kubernetes condition. */
public record Condition(
        @Required
        @Identity
        @JsonPropertyDescription(
                "The type of the condition: Ready, Reconciling, Stalled, TemplatesUpToDate, KubeVirtPermitted or KubeVirtKeepsVgpus. A GpuNode can also have AgentReady, GpuHealthy, DevicesBound and DevicesAdvertised.")
        String type,

        @Required @JsonPropertyDescription("The status of the condition, which is True, False or Unknown.")
        String status,

        @Required @JsonPropertyDescription("A stable name for the cause.")
        String reason,

        @Required @JsonPropertyDescription("A description of the node, the cause and the remedy.")
        String message,

        @JsonPropertyDescription("The generation that this condition describes.")
        long observedGeneration,

        @Required @JsonPropertyDescription("The time at which the status of the condition last changed.")
        Instant lastTransitionTime) {

    public static final String READY = "Ready";
    public static final String RECONCILING = "Reconciling";
    public static final String STALLED = "Stalled";
    public static final String AGENT_READY = "AgentReady";
    public static final String GPU_HEALTHY = "GpuHealthy";
    public static final String DEVICES_ADVERTISED = "DevicesAdvertised";

    public static Optional<Condition> find(List<Condition> conditions, String type) {
        return conditions.stream().filter(c -> c.type.equals(type)).findFirst();
    }

    @JsonIgnore
    public boolean isTrue() {
        return status.equals("True");
    }
}
