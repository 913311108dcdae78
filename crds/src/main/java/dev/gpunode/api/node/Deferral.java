package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import io.fabric8.generator.annotation.Required;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

/** The reason why an agent's request has not been granted yet. */
public record Deferral(
        @Required @JsonPropertyDescription("The reason why the node waits.")
        StatusReason cause,

        @JsonPropertyDescription(
                "The earliest time of the next attempt. It is set after a drain timed out or the node lost its policy.")
        @Nullable
        Instant notBefore) {
    public Deferral {
        // Agents of earlier releases refuse a spec with remedies, and a reader can derive them again.
        cause = StatusReason.of(cause.reason(), cause.message());
    }

    /** Returns whether the node waits because it lost its policy. Such a deferral holds regardless of what the agent requests. */
    public boolean followsLoss() {
        return cause.reason() == Reason.POLICY_LOST;
    }
}
