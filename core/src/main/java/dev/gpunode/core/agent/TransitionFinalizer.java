package dev.gpunode.core.agent;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.node.PastTransition.Outcome;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.agent.Failure.HostState;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.health.HealthState;
import dev.gpunode.core.journal.Cause;
import dev.gpunode.core.journal.FailureKind;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.state.DesiredHostState;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Ends a transition in two writes. The outcome is saved in the state file, and then {@link #close} restores the labels and removes the
 * journal. A crash between the two only repeats the second.
 */
record TransitionFinalizer(Observation observed, Journal journal) {

    Decision succeeded() {
        if (journal.keepsTarget() && observed.health().awaitsSmi()) {
            // Only nvidia-smi can tell whether the repair has helped.
            return new OpenTransition(observed, journal).report(List.of());
        }
        if (journal.keepsTarget() && journal.to().cards().isEmpty()) {
            return new Decision.Save(ended(Outcome.SUCCEEDED, null));
        }
        var reached =
                withSoak(ended(Outcome.SUCCEEDED, null).reached(withPendingRestarts(journal.to()), observed.host()));
        var checkpoint = missedAPlugin() ? reached : reached.with(copy -> copy.lost = List.of());
        return new Decision.Save(checkpoint.plusMissingCards(observed.host()));
    }

    private AgentCheckpoint withSoak(AgentCheckpoint reached) {
        if (journal.purpose() == Purpose.ROLLBACK) {
            return Soak.rolledBack(reached, journal.from());
        }
        return journal.to().reapplies(journal.from())
                ? reached
                : reached.with(copy -> copy.soak = Soak.after(journal, observed));
    }

    /** A reset or a reboot that fails says nothing about the revision. The next reapply starts the services that are still stopped. */
    Decision maintenanceFailed(String cause) {
        var from = journal.from();
        var applied = from == null ? null : from.withStopped(DesiredHostState.usersOf(from, journal.running()));
        return new Decision.Save(ended(Outcome.FAILED, cause).with(copy -> copy.applied = applied));
    }

    /** There is nothing to undo. The revision counts as failed only if someone has objected by enabling a paused label. */
    Decision abandoned(StatusReason blocker) {
        var checkpoint = ended(Outcome.ABANDONED, blocker.message());
        if (blocker.reason() != Reason.LABEL_REENABLED || journal.maintenance() != null) {
            return new Decision.Save(checkpoint);
        }
        var cause = Cause.of(
                FailureKind.LABEL_REENABLED, "The change was given up, because a paused label was enabled again.");
        return new Decision.Save(checkpoint.plusFailure(failure(cause, null, HostState.UNCHANGED)));
    }

    Decision rolledBack() {
        return undone(journal.keepsTarget() ? Outcome.FAILED : Outcome.ROLLED_BACK, null, HostState.ROLLED_BACK);
    }

    /** The host needs no more steps, so it is not half changed. The node serves again as soon as its pods do. */
    Decision notAdvertisedAgain(Cause error) {
        return undone(Outcome.ROLLBACK_FAILED, error, HostState.NOT_ADVERTISED);
    }

    /** The services that the transition stopped must still be started, even on a host that has never reached a target. */
    Decision rollbackFailed(Cause error) {
        if (journal.keepsTarget()) {
            return maintenanceFailed(cause().message() + " " + error.message());
        }
        var from = Objects.requireNonNullElse(
                journal.from(), new ResolvedTarget(journal.to().assignment(), List.of(), List.of(), null, null, null));
        return new Decision.Save(ended(Outcome.ROLLBACK_FAILED, Failure.describe(cause(), error))
                .with(copy -> copy.applied = from.withStopped(DesiredHostState.usersOf(from, journal.running())))
                .plusFailure(failure(cause(), error, HostState.HALF_CHANGED)));
    }

    private Decision undone(Outcome outcome, @Nullable Cause error, HostState hostState) {
        var checkpoint = ended(outcome, Failure.describe(cause(), error));
        var applied = checkpoint.applied();
        if (journal.from() != null && applied != null) {
            var pending = checkpoint.with(copy -> copy.applied = withPendingRestarts(applied));
            checkpoint = pending.plusMissingCards(observed.host());
        }
        boolean failed = cause().kind() != FailureKind.SUPERSEDED && journal.maintenance() == null;
        return new Decision.Save(failed ? checkpoint.plusFailure(failure(cause(), error, hostState)) : checkpoint);
    }

    /** Removes the journal. It also ends the pause, unless {@link AdvertisingWait} has done that. */
    Decision close() {
        var checkpoint = observed.checkpoint();
        boolean inPlace = checkpoint.history().stream()
                .anyMatch(past -> past.id().equals(journal.id())
                        && (past.outcome() == Outcome.SUCCEEDED || past.outcome() == Outcome.ROLLED_BACK));
        var labels = new OperandLabels(observed);
        return labels.deploy(
                labels.undeployedAddOns(inPlace ? checkpoint.applied() : null),
                labels.endPause(journal, checkpoint.applied()),
                change -> new Decision.CloseJournal(change, AgentReports.during(observed, journal, List.of())));
    }

    private Cause cause() {
        return Objects.requireNonNull(journal.progress().cause(), "only a rollback has a cause");
    }

    private AgentCheckpoint ended(Outcome outcome, @Nullable String cause) {
        var revision = journal.to().revision();
        var past = new PastTransition(
                journal.id(),
                journal.grant(),
                revision,
                outcome,
                observed.bootId(),
                observed.now(),
                cause,
                journal.purpose());
        var checkpoint = observed.checkpoint().plusHistory(past);
        var soak = checkpoint.soak();
        var failure = journal.progress().cause();
        if (soak == null || failure == null || journal.purpose() != Purpose.ROLLBACK) {
            return checkpoint;
        }
        boolean triesAgain = failure.kind().isTemporary()
                && soak.rollbacksIn(checkpoint.history()).count() < HealthState.MAX_TRIES;
        return triesAgain ? checkpoint : checkpoint.with(copy -> copy.soak = soak.withoutRollback());
    }

    /**
     * A change that reboots have interrupted is retried once. If the host reboots again, the steps are what brings it
     * down.
     */
    private Failure failure(Cause cause, @Nullable Cause rollbackError, HostState hostState) {
        var revision = journal.to().revision();
        var earlier = observed.checkpoint().failureOf(revision).orElse(null);
        boolean rebooted =
                Stream.of(cause, rollbackError).anyMatch(each -> each != null && each.kind() == FailureKind.REBOOTS);
        boolean temporary =
                cause.kind().isTemporary() && !(rebooted && earlier != null && earlier.involves(FailureKind.REBOOTS));
        boolean reapply = journal.from() != null && journal.from().revision().equals(revision);
        boolean retried = temporary || (hostState == HostState.HALF_CHANGED && !reapply);
        var onlyInBoot = reapply && !rebooted ? observed.bootId() : null;
        var retry = retried ? Failure.Retry.after(earlier, observed.now(), !temporary) : null;
        var subject = Failure.Subject.of(journal.to().assignment());
        return new Failure(revision, subject, cause, rollbackError, hostState, onlyInBoot, retry);
    }

    /** A Node that was created again has no label to pause, so its old plugin may have kept running. */
    private boolean missedAPlugin() {
        var labels = observed.node().labels();
        var enabled = LabelPause.enabled(labels);
        var addOns = Operand.allOf(journal.from()).stream().map(Operand::kind).filter(OperandKind::isAddOn);
        return addOns.map(OperandKind::deployLabel)
                .anyMatch(label -> (enabled.containsKey(label) || !labels.containsKey(label))
                        && !journal.labels().containsKey(label));
    }

    /** A service that cannot start now is started when its GPU is back. */
    private ResolvedTarget withPendingRestarts(ResolvedTarget target) {
        var stranded = DesiredHostState.of(journal, observed.host()).stranded(observed.host());
        return stranded.isEmpty() ? target : target.withStopped(DesiredHostState.usersOf(target, stranded));
    }
}
