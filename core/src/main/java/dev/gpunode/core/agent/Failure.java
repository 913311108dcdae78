package dev.gpunode.core.agent;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.core.journal.Cause;
import dev.gpunode.core.journal.FailureKind;
import dev.gpunode.core.operand.VariableValues;
import dev.gpunode.core.policy.RememberedRollout;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A revision that has failed on this host. The agent tries it again only when an admin asks, or when a retry is due.
 *
 * @param subject null for a restore, and for a failure of stored format 1
 * @param rollbackError why the rollback failed too, if it did
 * @param onlyInBoot set for a failed reapply, which is forgotten at the next boot
 * @param retry null if the agent does not try again by itself
 */
public record Failure(
        String revision,
        @Nullable Subject subject,
        Cause cause,
        @Nullable Cause rollbackError,
        HostState hostState,
        @Nullable String onlyInBoot,
        @Nullable Retry retry) {

    private static final List<Duration> RETRY_DELAYS =
            List.of(Duration.ofMinutes(2), Duration.ofMinutes(10), Duration.ofMinutes(20));

    /** What the host was asked to do. Revisions that differ only in fields such as the priority have the same subject. */
    public record Subject(String policy, String target) {
        static @Nullable Subject of(@Nullable Assignment assignment) {
            if (assignment == null || assignment.restores()) {
                return null;
            }
            var target = VariableValues.hashed(assignment).target();
            return new Subject(assignment.policy(), RememberedRollout.hashOf(target));
        }
    }

    /** The state in which the failure has left the host. The names are stored in the state file. */
    public enum HostState {
        UNCHANGED("The host is unchanged."),
        ROLLED_BACK("The host was rolled back to its previous state."),
        NOT_ADVERTISED("The host steps were undone, but the rollback ended before the GPUs were advertised again."),
        HALF_CHANGED("The host may be half changed."),
        /** The host was half changed, and has matched a target since. */
        RECOVERED("The host has recovered since then.");

        private final String description;

        HostState(String description) {
            this.description = description;
        }
    }

    /**
     * The next automatic retry.
     *
     * @param number counts from 1
     * @param onlyReapply true if the change is known to fail, so that only the previous target is reapplied
     */
    public record Retry(int number, Instant at, boolean onlyReapply) {

        /** Returns null when all retries have been used. */
        static @Nullable Retry after(@Nullable Failure earlier, Instant now, boolean onlyReapply) {
            int used = earlier != null && earlier.retry != null ? earlier.retry.number : 0;
            if (used >= RETRY_DELAYS.size() || (earlier != null && earlier.retry == null)) {
                return null;
            }
            return new Retry(used + 1, now.plus(RETRY_DELAYS.get(used)).truncatedTo(ChronoUnit.SECONDS), onlyReapply);
        }

        private String describe() {
            var message = "gpunode %s at %s (retry %d of %d). To try sooner, run:";
            var action = onlyReapply ? "reapplies the previous target" : "tries again";
            return message.formatted(action, at, number, RETRY_DELAYS.size());
        }
    }

    /** Describes why a transition failed and, if its rollback failed too, why that did. */
    static String describe(Cause cause, @Nullable Cause rollbackError) {
        return cause.message() + (rollbackError == null ? "" : " The rollback failed too. " + rollbackError.message());
    }

    public boolean halfChanged() {
        return hostState == HostState.HALF_CHANGED;
    }

    boolean involves(FailureKind kind) {
        return cause.kind() == kind || (rollbackError != null && rollbackError.kind() == kind);
    }

    boolean blocksChange(Instant now) {
        return retry == null || retry.onlyReapply || now.isBefore(retry.at);
    }

    /** A reapply directly after a failed rollback would only repeat the failure. */
    boolean blocksReapply(Instant now) {
        return halfChanged() && (retry == null || now.isBefore(retry.at));
    }

    /** Returns this failure as it stands once the host matches a target again. */
    Failure recovered() {
        var next = retry == null || retry.onlyReapply ? null : retry;
        return halfChanged()
                ? new Failure(revision, subject, cause, rollbackError, HostState.RECOVERED, onlyInBoot, next)
                : this;
    }

    /** Returns this failure under the assigned revision, if that asks the same of the host. */
    Failure carriedOverTo(@Nullable Assignment assigned) {
        return assigned != null && subject != null && subject.equals(Subject.of(assigned))
                ? new Failure(assigned.revision(), subject, cause, rollbackError, hostState, onlyInBoot, retry)
                : this;
    }

    StatusReason blocker(String node, Instant now) {
        var failed = "The change to revision %s failed on node %s.".formatted(revision, node);
        var next = retry == null || !now.isBefore(retry.at)
                ? "Fix the cause, then change the policy or run:"
                : retry.describe();
        var command = WellKnownKeys.retryCommand(node);
        var message = String.join(" ", failed, describe(cause, rollbackError), hostState.description, next, command);
        var remedies = Stream.concat(Stream.of(cause), Stream.ofNullable(rollbackError))
                .flatMap(each -> each.remedies().stream());
        return new StatusReason(reason(), message, remedies.distinct().toList());
    }

    private Reason reason() {
        if (halfChanged()) {
            return Reason.TRANSITION_FAILED;
        }
        if (involves(FailureKind.VALIDATION_FAILED) || involves(FailureKind.VALIDATION_TIMED_OUT)) {
            return Reason.VALIDATION_FAILED;
        }
        return involves(FailureKind.UNSUPPORTED_PROFILE) ? Reason.UNSUPPORTED_PROFILE : Reason.TRANSITION_FAILED;
    }
}
