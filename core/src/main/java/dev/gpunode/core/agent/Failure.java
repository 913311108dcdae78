package dev.gpunode.core.agent;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A revision that is not tried again until the spec moves on, an admin asks, or a retry is due.
 *
 * @param onlyInBoot set for a put-back that failed, which the next boot may mend
 * @param retry null if the agent tries nothing more by itself
 */
public record Failure(
        String revision,
        String message,
        boolean halfChanged,
        @Nullable String onlyInBoot,
        @Nullable Retry retry) {

    static final String HALF_CHANGED = "The host may be half changed.";

    private static final List<Duration> PAUSES =
            List.of(Duration.ofMinutes(2), Duration.ofMinutes(10), Duration.ofMinutes(20));

    /**
     * The agent's own next try.
     *
     * @param number counts from 1
     * @param onlyReapply the change is known to fail, so only what its rollback left undone is tried again
     */
    public record Retry(int number, Instant at, boolean onlyReapply) {

        /** Null once the retries are used up. */
        static @Nullable Retry after(@Nullable Failure earlier, Instant now, boolean onlyReapply) {
            int used = earlier == null ? 0 : earlier.retry == null ? PAUSES.size() : earlier.retry.number;
            return used >= PAUSES.size()
                    ? null
                    : new Retry(used + 1, now.plus(PAUSES.get(used)).truncatedTo(ChronoUnit.SECONDS), onlyReapply);
        }
    }

    boolean blocksChange(Instant now) {
        return retry == null || retry.onlyReapply || now.isBefore(retry.at);
    }

    /** Straight after a failed rollback, putting back would only repeat it. */
    boolean blocksReapply(Instant now) {
        return halfChanged && (retry == null || now.isBefore(retry.at));
    }

    /** For a host that has since been read back and matches a target. */
    Failure mended() {
        return halfChanged
                ? new Failure(
                        revision,
                        message.replace(HALF_CHANGED, "The host has since been put back."),
                        false,
                        onlyInBoot,
                        retry == null || retry.onlyReapply ? null : retry)
                : this;
    }

    StatusReason finding(String node, Instant now) {
        var reason = Reason.TRANSITION_FAILED;
        if (!halfChanged && message.contains(TransitionRunner.NOT_VALIDATED)) {
            reason = Reason.VALIDATION_FAILED;
        } else if (!halfChanged && message.contains(PartitionWaits.REFUSED)) {
            reason = Reason.UNSUPPORTED_PROFILE;
        }
        var next = retry == null || !now.isBefore(retry.at)
                ? " Fix the cause, then change the policy or run: "
                : " gpunode tries " + (retry.onlyReapply ? "to put the host back" : "again") + " at " + retry.at
                        + " (retry " + retry.number + " of " + PAUSES.size() + "). To try sooner, run: ";
        return StatusReason.of(reason, message + next + WellKnownKeys.retryCommand(node));
    }
}
