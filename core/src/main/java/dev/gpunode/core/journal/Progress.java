package dev.gpunode.core.journal;

import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * How a transition is going, in its present direction.
 *
 * @param rollbackCause null while it goes forward
 * @param reboots how often the host restarted while the journal was acting
 * @param attempts how many steps have failed
 * @param setback what kind of cause turned it back
 * @param resumedAt set while the host steps are done and the labels are back, and the GPUs have yet to be offered
 */
public record Progress(
        @Nullable String rollbackCause,
        String bootId,
        int reboots,
        int attempts,
        @Nullable String lastError,
        Instant deadline,
        @Nullable Setback setback,
        @Nullable Instant resumedAt) {

    public enum Setback {
        /** The change would fail in the same way again. */
        LASTING,
        /** The cause may pass, so the change is worth another try. */
        TEMPORARY,
        /** The change did not fail. The policy no longer asks for it. */
        WITHDRAWN
    }

    public static Progress start(@Nullable String rollbackCause, String bootId, Instant deadline) {
        return new Progress(rollbackCause, bootId, 0, 0, null, deadline, null, null);
    }

    public static Progress back(String cause, Setback setback, String bootId, Instant deadline) {
        return new Progress(cause, bootId, 0, 0, null, deadline, setback, null);
    }

    public Progress afterFailure(String error) {
        return new Progress(rollbackCause, bootId, reboots, attempts + 1, error, deadline, setback, resumedAt);
    }

    public Progress afterReboot(String newBootId, Instant newDeadline) {
        return new Progress(
                rollbackCause, newBootId, reboots + 1, attempts, lastError, newDeadline, setback, resumedAt);
    }

    public Progress until(Instant newDeadline) {
        return new Progress(rollbackCause, bootId, reboots, attempts, lastError, newDeadline, setback, resumedAt);
    }

    /** Null for a transition whose labels are paused again. */
    public Progress resumed(@Nullable Instant at) {
        return new Progress(rollbackCause, bootId, reboots, attempts, lastError, deadline, setback, at);
    }

    public boolean rollingBack() {
        return rollbackCause != null;
    }
}
