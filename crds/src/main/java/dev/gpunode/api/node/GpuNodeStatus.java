package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.Condition;
import io.fabric8.generator.annotation.Default;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The state of one node. The agent writes the report, and the operator writes the rest. */
public record GpuNodeStatus(
        @Default("-1") @JsonPropertyDescription("The generation that the conditions describe.")
        long observedGeneration,

        @JsonPropertyDescription("The conditions of the node, such as Ready, Reconciling, Stalled and AgentReady.")
        List<Condition> conditions,

        @JsonPropertyDescription("The time at which the Ready condition got its current reason.") @Nullable
        Instant since,

        @JsonPropertyDescription("The agent's latest report on the host.") @Nullable
        AgentReport report,

        @JsonPropertyDescription(
                "The phase of the node's transition: Idle, Requested, Draining, Drained, Pausing, Acting, RollingBack, Restoring or Releasing. The operator writes it for display only, up to three seconds late, and no program acts on it.")
        @Nullable
        String phase) {

    public static final GpuNodeStatus UNSEEN = new GpuNodeStatus(-1, List.of(), null, null, null);

    public GpuNodeStatus {
        conditions = Objects.requireNonNullElse(conditions, List.of());
    }

    public GpuNodeStatus withReport(AgentReport newReport) {
        return new GpuNodeStatus(observedGeneration, conditions, since, newReport, phase);
    }
}
