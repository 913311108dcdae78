package dev.gpunode.core.agent;

import dev.gpunode.api.Messages;
import dev.gpunode.api.node.HealthReport;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.health.HealthState;
import dev.gpunode.core.journal.Cause;
import dev.gpunode.core.journal.FailureKind;
import dev.gpunode.core.journal.Journal;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A change that does not prove its revision yet, because the node must first stay healthy for rollout.soak.
 *
 * @param changedAt when the change began. An earlier fault says nothing about the revision
 * @param since when the change ended
 * @param canary whether a fault fails the revision. On other nodes, it only prolongs the soak
 * @param previous the target to roll back to, if there is one
 */
public record Soak(
        String revision,
        Instant changedAt,
        Instant since,
        boolean canary,
        @Nullable ResolvedTarget previous,
        @Nullable Cause failure) {

    /** Returns null if the policy asks for no soak. */
    static @Nullable Soak after(Journal journal, Observation observed) {
        if (observed.spec().healthSettings().soak() == null
                || journal.to().assignment().restores()) {
            return null;
        }
        var grant = observed.spec().grant();
        boolean canary = grant != null && grant.id().equals(journal.grant()) && grant.canary() != null;
        var from = journal.from();
        boolean canReturn = canary && from != null && !from.cards().isEmpty();
        return new Soak(
                journal.to().revision(),
                journal.openedAt().truncatedTo(ChronoUnit.SECONDS),
                observed.now(),
                canary,
                canReturn ? from : null,
                null);
    }

    /** Returns the next write that ends the node's soak, or fails it. */
    static Optional<Decision> update(Observation observed) {
        var soak = observed.checkpoint().soak();
        var next = soak == null ? null : soak.next(observed, observed.storedHealth());
        return Objects.equals(next, soak) ? Optional.empty() : Optional.of(observed.save(copy -> copy.soak = next));
    }

    /** Returns the soak as it stands now, or null if it has ended. */
    @Nullable
    Soak next(Observation observed, HealthState health) {
        var applied = observed.checkpoint().applied();
        if (applied == null || !applied.revision().equals(revision)) {
            return null;
        }
        var time = observed.spec().healthSettings().soak();
        // The spec is empty for a moment when the GpuNode is created again.
        if (hasFailed() || observed.spec().assignment() == null) {
            return this;
        }
        var faults = health.faults().stream()
                .filter(fault -> !fault.since().isBefore(changedAt))
                .toList();
        if (time == null) {
            return null;
        }
        if (faults.isEmpty()) {
            return observed.now().isBefore(time.after(since)) ? this : null;
        }
        var cause = Cause.of(
                FailureKind.GPU_FAULT, "The canary had a fault during its soak: " + Messages.some(faults) + ".");
        return canary ? new Soak(revision, changedAt, since, true, previous, cause) : this;
    }

    boolean hasFailed() {
        return failure != null;
    }

    /** A retry of a node that could not be rolled back starts its soak again. */
    Soak retried(Instant now) {
        return hasFailed() ? new Soak(revision, now, now, canary, previous, null) : this;
    }

    /** Returns the attempts to roll this change back. */
    Stream<PastTransition> rollbacksIn(List<PastTransition> history) {
        return history.stream()
                .filter(past -> past.purpose() == Purpose.ROLLBACK
                        && past.outcome() != PastTransition.Outcome.ABANDONED
                        && past.endedAt().isAfter(since));
    }

    /** The rollback is given up. The revision still counts as failed. */
    Soak withoutRollback() {
        return new Soak(revision, changedAt, since, canary, null, failure);
    }

    /** Replaces a failed soak with an ordinary failure, once the host is back at its previous target. */
    static AgentCheckpoint rolledBack(AgentCheckpoint checkpoint, @Nullable ResolvedTarget failed) {
        var soak = checkpoint.soak();
        if (soak == null || soak.failure == null || failed == null) {
            return checkpoint;
        }
        var failure = new Failure(
                soak.revision,
                Failure.Subject.of(failed.assignment()),
                soak.failure,
                null,
                Failure.HostState.ROLLED_BACK,
                null,
                null);
        return checkpoint.plusFailure(failure).with(copy -> copy.soak = null);
    }

    HealthReport.Soaking report() {
        return new HealthReport.Soaking(revision, failure == null ? null : failure.message());
    }
}
