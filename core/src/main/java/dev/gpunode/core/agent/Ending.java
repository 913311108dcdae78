package dev.gpunode.core.agent;

import dev.gpunode.core.plan.Goal;
import dev.gpunode.api.Finding;
import dev.gpunode.api.Reason;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.journal.Progress.Setback;
import dev.gpunode.api.node.AppliedTarget;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.node.PastTransition.Outcome;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Ends a transition in two writes: its outcome goes into the mirror, and then the Node gets its labels back. */
record Ending(Facts facts, Journal journal) {

    /** The outcome is stored before the journal goes, so that a crash in between only repeats the close. */
    Decision arrived() {
        var mirror = ended(Outcome.SUCCEEDED, null);
        return new Decision.Save(mirror.reached(owing(journal.to()), facts.host())
                .withLost(missedAPlugin() ? mirror.lost() : List.of())
                .notingLost(facts.host()));
    }

    Decision abandoned(Finding obstacle) {
        var mirror = ended(Outcome.ABANDONED, obstacle.message());
        var story = "was given up, because a paused label was enabled again. The host is unchanged.";
        return new Decision.Save(
                obstacle.reason() == Reason.LABEL_REENABLED ? mirror.failed(failure(story, false)) : mirror);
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
                journal.from(), new AppliedTarget(journal.to().assignment(), List.of(), List.of(), null, null));
        return new Decision.Save(ended(Outcome.ROLLBACK_FAILED, cause)
                .withApplied(from.withStopped(Goal.usersOf(from, journal.running())))
                .failed(failure(cause + ". " + Failure.HALF_CHANGED, true)));
    }

    private Decision back(Mirror ended, String story) {
        var mirror = journal.from() != null && ended.applied() != null
                ? ended.withApplied(owing(ended.applied())).notingLost(facts.host())
                : ended;
        return new Decision.Save(
                journal.progress().setback() == Setback.WITHDRAWN ? mirror : mirror.failed(failure(story, false)));
    }

    private Mirror ended(Outcome outcome, @Nullable String cause) {
        return facts.mirror()
                .ended(new PastTransition(
                        journal.id(),
                        journal.grant(),
                        journal.to().revision(),
                        outcome,
                        facts.host().bootId(),
                        facts.now(),
                        cause));
    }

    /** Reboots get one retry: if the same try meets them again, its steps are what brings the host down. */
    private Failure failure(String story, boolean halfChanged) {
        var revision = journal.to().revision();
        var earlier = facts.mirror().failureOf(revision).orElse(null);
        boolean rebooted = story.contains(OpenTransition.REBOOTED);
        var setback = journal.progress().setback();
        boolean mayPass = (setback == Setback.TEMPORARY || setback == Setback.WITHDRAWN)
                && !(rebooted && earlier != null && earlier.message().contains(OpenTransition.REBOOTED));
        boolean putBack = journal.from() != null && journal.from().revision().equals(revision);
        return new Failure(
                revision,
                "The change to revision " + revision + " on " + facts.where() + " " + story,
                halfChanged,
                putBack && !rebooted ? facts.host().bootId() : null,
                mayPass || (halfChanged && !putBack) ? Failure.Retry.after(earlier, facts.now(), !mayPass) : null);
    }

    /** Ends the pause too, unless that has been done to wait for the GPUs. */
    Decision close() {
        var mirror = facts.mirror();
        boolean arrived = mirror.history().stream().anyMatch(past -> past.id().equals(journal.id())
                        && (past.outcome() == Outcome.SUCCEEDED || past.outcome() == Outcome.ROLLED_BACK));
        var restore = Housekeeping.withoutSpareLabels(
                facts,
                mirror.applied(),
                LabelPause.restore(journal.labels(), facts.node().labels()));
        return Housekeeping.deploy(
                facts,
                Housekeeping.undeployedAddOns(facts, arrived ? mirror.applied() : null),
                restore,
                change -> new Decision.Restore(change, Reports.during(facts, journal, List.of())));
    }

    /** A Node that was made again has no label to pause, and its old plugin may have run on. */
    private boolean missedAPlugin() {
        var enabled = LabelPause.enabled(facts.node().labels());
        return Operand.allOf(journal.from()).stream()
                .map(Operand::kind)
                .filter(OperandKind::isAddOn)
                .map(OperandKind::deployLabel)
                .anyMatch(label ->
                        (enabled.containsKey(label) || !facts.node().labels().containsKey(label))
                                && !journal.labels().containsKey(label));
    }

    /** A service that cannot start now is started when its GPU is back. */
    private AppliedTarget owing(AppliedTarget target) {
        var stranded = Goal.of(journal, facts.host()).stranded(facts.host());
        return stranded.isEmpty() ? target : target.withStopped(Goal.usersOf(target, stranded));
    }
}
