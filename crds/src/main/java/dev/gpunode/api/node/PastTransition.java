package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.Identity;
import io.fabric8.generator.annotation.Required;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

/** A transition that has ended. */
public record PastTransition(
        @Required @Identity @JsonPropertyDescription("The ID of the transition's journal.")
        String id,

        @JsonPropertyDescription("The ID of the grant that the transition used, if it needed one.") @Nullable
        String grant,

        @Required @JsonPropertyDescription("The revision that the transition was to reach.")
        String revision,

        @Required @JsonPropertyDescription("The result of the transition.")
        Outcome outcome,

        @Required @JsonPropertyDescription("The ID of the boot in which the transition ended.")
        String bootId,

        @Required @JsonPropertyDescription("The time at which the transition ended.")
        Instant endedAt,

        @JsonPropertyDescription("The reason why the transition did not succeed.") @Nullable
        String cause,

        @JsonInclude(JsonInclude.Include.NON_NULL)
        @JsonPropertyDescription("The purpose, if it was not to reach or reapply the revision.")
        @Nullable
        Purpose purpose) {

    public enum Outcome {
        @JsonProperty("Succeeded")
        SUCCEEDED,
        /** The transition was given up before it changed anything. */
        @JsonProperty("Abandoned")
        ABANDONED,
        @JsonProperty("RolledBack")
        ROLLED_BACK,
        @JsonProperty("RollbackFailed")
        ROLLBACK_FAILED,
        /** A reset or a reboot has failed. It has nothing to roll back. */
        @JsonProperty("Failed")
        FAILED
    }

    /** Whether it was a reset or a reboot, which say nothing about the revision. */
    public boolean keptTarget() {
        return purpose != null && purpose.keepsTarget();
    }
}
