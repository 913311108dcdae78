package dev.gpunode.core.journal;

import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * How far a transition has come in its current direction. A rollback starts with a new record.
 *
 * @param cause why the transition is rolled back, or null while it goes forward
 * @param bootId the boot in which the agent last worked on the transition
 * @param reboots how often the host has restarted during the host steps
 * @param attempts how many steps have failed
 * @param lastError the error of the last failed step, for people who read the journal
 * @param resumedAt when the labels were restored after the last host step, or null while they are paused
 */
public record Progress(
        @Nullable Cause cause,
        String bootId,
        int reboots,
        int attempts,
        @Nullable String lastError,
        Instant deadline,
        @Nullable Instant resumedAt) {

    public static Progress start(String bootId, Instant deadline) {
        return new Progress(null, bootId, 0, 0, null, deadline, null);
    }

    public static Progress startRollback(Cause cause, String bootId, Instant deadline) {
        return new Progress(cause, bootId, 0, 0, null, deadline, null);
    }

    public Progress afterFailure(String error) {
        return new Progress(cause, bootId, reboots, attempts + 1, error, deadline, resumedAt);
    }

    public Progress afterReboot(String newBootId, Instant newDeadline) {
        return new Progress(cause, newBootId, reboots + 1, attempts, lastError, newDeadline, resumedAt);
    }

    public Progress withDeadline(Instant newDeadline) {
        return new Progress(cause, bootId, reboots, attempts, lastError, newDeadline, resumedAt);
    }

    public Progress withResumedAt(@Nullable Instant time) {
        return new Progress(cause, bootId, reboots, attempts, lastError, deadline, time);
    }

    public boolean rollingBack() {
        return cause != null;
    }

    /** The message of the cause, or null while the transition goes forward. */
    public @Nullable String rollbackCause() {
        return cause == null ? null : cause.message();
    }
}
