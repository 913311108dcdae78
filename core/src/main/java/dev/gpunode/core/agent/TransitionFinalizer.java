package dev.gpunode.core.agent;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.node.PastTransition.Outcome;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.journal.Progress.Setback;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.DesiredHostState;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Ends a transition in two writes: its outcome goes into the mirror, and then the Node gets its labels back. */
record TransitionFinalizer(Observation observed, Journal journal) {

    /** The outcome is stored before the journal goes, so that a crash in between only repeats the close. */
    Decision arrived() {
        var checkpoint = ended(Outcome.SUCCEEDED, null);
        return new Decision.Save(checkpoint
                .reached(withPendingRestarts(journal.to()), observed.host())
                .withLost(missedAPlugin() ? checkpoint.lost() : List.of())
                .notingLost(observed.host()));
    }

    Decision abandoned(StatusReason obstacle) {
        var checkpoint = ended(Outcome.ABANDONED, obstacle.message());
        var story = "was given up, because a paused label was enabled again. The host is unchanged.";
        return new Decision.Save(
                obstacle.reason() == Reason.LABEL_REENABLED ? checkpoint.failed(failure(story, false)) : checkpoint);
    }

    Decision rolledBack() {
        var cause = journal.progress().rollbackCause();
        return back(ended(Outcome.ROLLED_BACK, cause), cause + ". The host was put back as it was.");
    }

    /** The host needs no more steps, so nothing is half changed, and the node serves as soon as its pods do. */
    Decision notOfferedAgain(String why) {
        var cause = journal.progress().rollbackCause() + "; the rollback " + why.replaceFirst("\\.$", "");
        return back(
                ended(Outcome.ROLLBACK_FAILED, cause),
                cause + ". Its steps are undone, but the rollback ended before the GPUs were offered again.");
    }

    Decision rollbackFailed(String error) {
        var cause = journal.progress().rollbackCause() + "; the rollback " + error.replaceFirst("\\.$", "");
        // What the transition stopped is still owed, even on a host that never reached a target.
        var from = Objects.requireNonNullElse(
                journal.from(), new ResolvedTarget(journal.to().assignment(), List.of(), List.of(), null, null));
        return new Decision.Save(ended(Outcome.ROLLBACK_FAILED, cause)
                .withApplied(from.withStopped(DesiredHostState.usersOf(from, journal.running())))
                .failed(failure(cause + ". " + Failure.HALF_CHANGED, true)));
    }

    private Decision back(AgentCheckpoint ended, String story) {
        var checkpoint = journal.from() != null && ended.applied() != null
                ? ended.withApplied(withPendingRestarts(ended.applied())).notingLost(observed.host())
                : ended;
        return new Decision.Save(
                journal.progress().setback() == Setback.WITHDRAWN
                        ? checkpoint
                        : checkpoint.failed(failure(story, false)));
    }

    private AgentCheckpoint ended(Outcome outcome, @Nullable String cause) {
        return observed.checkpoint()
                .ended(new PastTransition(
                        journal.id(),
                        journal.grant(),
                        journal.to().revision(),
                        outcome,
                        observed.host().bootId(),
                        observed.now(),
                        cause));
    }

    /** Reboots get one retry: if the same try meets them again, its steps are what brings the host down. */
    private Failure failure(String story, boolean halfChanged) {
        var revision = journal.to().revision();
        var earlier = observed.checkpoint().failureOf(revision).orElse(null);
        boolean rebooted = story.contains(TransitionRunner.REBOOTED);
        var setback = journal.progress().setback();
        boolean mayPass = (setback == Setback.TEMPORARY || setback == Setback.WITHDRAWN)
                && !(rebooted && earlier != null && earlier.message().contains(TransitionRunner.REBOOTED));
        boolean reapply = journal.from() != null && journal.from().revision().equals(revision);
        return new Failure(
                revision,
                "The change to revision " + revision + " on " + observed.where() + " " + story,
                halfChanged,
                reapply && !rebooted ? observed.host().bootId() : null,
                mayPass || (halfChanged && !reapply) ? Failure.Retry.after(earlier, observed.now(), !mayPass) : null);
    }

    /** Ends the pause too, unless that has been done to wait for the GPUs. */
    Decision close() {
        var checkpoint = observed.checkpoint();
        boolean arrived = checkpoint.history().stream()
                .anyMatch(past -> past.id().equals(journal.id())
                        && (past.outcome() == Outcome.SUCCEEDED || past.outcome() == Outcome.ROLLED_BACK));
        var restore = Housekeeping.withoutSpareLabels(
                observed,
                checkpoint.applied(),
                LabelPause.restore(journal.labels(), observed.node().labels()));
        return Housekeeping.deploy(
                observed,
                Housekeeping.undeployedAddOns(observed, arrived ? checkpoint.applied() : null),
                restore,
                change -> new Decision.Restore(change, AgentReports.during(observed, journal, List.of())));
    }

    /** A Node that was made again has no label to pause, and its old plugin may have run on. */
    private boolean missedAPlugin() {
        var enabled = LabelPause.enabled(observed.node().labels());
        return Operand.allOf(journal.from()).stream()
                .map(Operand::kind)
                .filter(OperandKind::isAddOn)
                .map(OperandKind::deployLabel)
                .anyMatch(label ->
                        (enabled.containsKey(label) || !observed.node().labels().containsKey(label))
                                && !journal.labels().containsKey(label));
    }

    /** A service that cannot start now is started when its GPU is back. */
    private ResolvedTarget withPendingRestarts(ResolvedTarget target) {
        var stranded = DesiredHostState.of(journal, observed.host()).stranded(observed.host());
        return stranded.isEmpty() ? target : target.withStopped(DesiredHostState.usersOf(target, stranded));
    }
}
