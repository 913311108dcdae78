package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import io.fabric8.generator.annotation.Required;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

public record Deferral(
        @Required @JsonPropertyDescription("What the node waits for.")
        StatusReason cause,

        @JsonPropertyDescription("After a drain timed out, or the node lost its policy: the earliest next try.")
        @Nullable
        Instant notBefore) {
    public Deferral {
        // Agents of earlier releases refuse a spec with remedies, and a reader can derive them again.
        cause = StatusReason.of(cause.reason(), cause.message());
    }

    /** True for the wait of a node that has lost its policy, which holds whatever the node asks for. */
    public boolean followsLoss() {
        return cause.reason() == Reason.POLICY_LOST;
    }
}
