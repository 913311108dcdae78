package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.Identity;
import dev.gpunode.api.hardware.PciAddress;
import io.fabric8.generator.annotation.Required;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A reset or a reboot that the agent has begun. */
public record RepairAttempt(
        @Required @Identity @JsonPropertyDescription("The ID of the transition's journal.")
        String id,

        @Required @JsonPropertyDescription("Whether it is a reset or a reboot, and why the node is rebooted.")
        Purpose purpose,

        @Required
        @JsonPropertyDescription("The devices that had faults. The attempt counts toward health.maxRepairs for each.")
        List<PciAddress> devices,

        @Required @JsonPropertyDescription("The time at which the attempt began.")
        Instant startedAt,

        @Required @JsonPropertyDescription("How far the attempt has come, or how it ended.")
        State state,

        @JsonPropertyDescription("The reason why the attempt failed.") @Nullable
        String cause,

        @JsonPropertyDescription("The value of the annotation gpunode.dev/reboot that asked for the reboot.") @Nullable
        String request) {

    public enum State {
        @JsonProperty("Running")
        RUNNING,
        /** The reset or the reboot is done, and the GPUs are being returned to service. */
        @JsonProperty("Verifying")
        VERIFYING,
        @JsonProperty("Succeeded")
        SUCCEEDED,
        @JsonProperty("Failed")
        FAILED
    }

    public boolean hasEnded() {
        return state == State.SUCCEEDED || state == State.FAILED;
    }

    public RepairAttempt with(State newState, @Nullable String newCause) {
        return new RepairAttempt(id, purpose, devices, startedAt, newState, newCause, request);
    }
}
