package dev.gpunode.core.agent;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.core.cluster.DraPool;
import dev.gpunode.core.cluster.OperandPod;
import dev.gpunode.core.journal.Cause;
import dev.gpunode.core.journal.FailureKind;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.journal.Progress;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.step.Step;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Optional;

/** What every phase of an open transition can do: update the journal, wait, retry, or fail. */
record OpenTransition(Observation observed, Journal journal) {
    private static final int MAX_ATTEMPTS = 3;

    static Decision update(Journal changed, String purpose) {
        return new Decision.Patch(OperandLabels.store(changed), purpose);
    }

    /**
     * Marks the journal as acting. The operator's restore for a lost agent is conditional on the same version of the Node, so only one of the
     * two can succeed. If the first step retires operands, it shares the patch.
     */
    Decision markActing(List<Step> steps) {
        var acting = journal.asActing()
                .with(Progress.start(observed.bootId(), progress().deadline()));
        var retired = retiredFirst(steps);
        var purpose = "mark the journal as acting"
                + (retired.isEmpty() ? "" : ", and retire " + steps.get(0).subject());
        return new Decision.Patch(OperandLabels.retire(retired, OperandLabels.store(acting)), purpose);
    }

    static List<OperandKind> retiredFirst(List<Step> steps) {
        return !steps.isEmpty() && steps.get(0) instanceof Step.Retire retire ? retire.kinds() : List.of();
    }

    /**
     * Waits for a blocker to go. Before the first host step, the wait ends at the deadline and the labels are restored. The next plan then
     * reports the same blocker, and starts again when it has gone. After that step, only a GPU that stays in use causes a rollback.
     */
    Decision waitFor(StatusReason blocker) {
        if (isOverdue() && !journal.acting()) {
            return finalizer().abandoned(blocker);
        }
        boolean inUse = blocker.reason() == Reason.DEVICE_IN_USE;
        if (isOverdue() && inUse && !progress().rollingBack()) {
            return fail(timedOut(blocker));
        }
        boolean expected = inUse || blocker.reason() == Reason.DRAIN_BLOCKED;
        return reportIf(!expected || hasLasted(journal.openedAt()), blocker);
    }

    Decision waitUntilDeadline(StatusReason wait) {
        return isOverdue() ? fail(timedOut(wait)) : reportIf(hasLasted(journal.openedAt()), wait);
    }

    static Cause timedOut(StatusReason wait) {
        return Cause.of(FailureKind.TIMED_OUT, "The transition ran out of time.")
                .whileWaitingFor(wait);
    }

    /** Stops the operands and starts them again, because something has changed under them since the pause ended. */
    Decision pauseAndRetry(String error) {
        if (!hasAttemptsLeft()) {
            return fail(Cause.of(FailureKind.STEP_FAILED, error));
        }
        return new Decision.Patch(new OperandLabels(observed).pauseAgain(afterFailure(error)), "pause again. " + error);
    }

    /** Starts the rollback. If it is the rollback that has failed, the transition ends. */
    Decision fail(Cause cause) {
        if (progress().rollingBack()) {
            return awaitsSliceRemoval() ? report(List.of()) : finalizer().rollbackFailed(cause);
        }
        var back = journal.with(Progress.startRollback(cause, observed.bootId(), newDeadline()));
        boolean paused = progress().resumedAt() == null;
        var change = paused ? OperandLabels.store(back) : new OperandLabels(observed).pauseAgain(back);
        return new Decision.Patch(change, "roll back. " + cause.message());
    }

    /** Reports that the transition is waiting, and names the blocker if it is worth an admin's attention. */
    Decision reportIf(boolean noteworthy, StatusReason blocker) {
        return report(noteworthy ? List.of(blocker) : List.of());
    }

    /** The grant already shows that the node is changing, so a short transition leaves the published request as it is. */
    Decision report(List<StatusReason> blockers) {
        var published = observed.published();
        boolean uneventful = blockers.isEmpty() && journal.grant() != null && !hasLasted(journal.openedAt());
        if (uneventful
                && published != null
                && published.request() != null
                && published.blockers().isEmpty()) {
            return new Decision.Report(published, true, null);
        }
        return new Decision.Report(AgentReports.during(observed, journal, blockers), true, null);
    }

    TransitionFinalizer finalizer() {
        return new TransitionFinalizer(observed, journal);
    }

    Progress progress() {
        return journal.progress();
    }

    /**
     * The kubelet deletes the ResourceSlices of a DRA driver some time after it has stopped. A pod that is scheduled from them could never
     * start. After a failed rollback, the node may have had a DRA driver that neither target names.
     */
    boolean awaitsSliceRemoval() {
        var reached = progress().rollingBack() ? journal.from() : journal.to();
        var left = progress().rollingBack() ? journal.to() : journal.from();
        boolean hadDraDriver = (left != null && left.usesDra())
                || observed.checkpoint().created().contains(DeployLabels.DRA_PLUGIN);
        return hadDraDriver && (reached == null || !reached.usesDra()) && awaitsSlicesOfRetiredDriver();
    }

    /** Whether the node has ResourceSlices but no DRA driver, and there is still time to wait for the kubelet to delete them. */
    boolean awaitsSlicesOfRetiredDriver() {
        return observed.cluster().revisionOf(OperandKind.DRA_DRIVER) == null
                && observed.node().dra() instanceof DraPool.Published pool
                && pool.complete()
                && !isOverdue();
    }

    boolean hasAttemptsLeft() {
        return progress().attempts() + 1 < MAX_ATTEMPTS;
    }

    Journal afterFailure(String error) {
        return journal.with(progress().afterFailure(error));
    }

    boolean isOverdue() {
        return observed.now().isAfter(progress().deadline());
    }

    /** Whether a wait has taken longer than is normal. */
    boolean hasLasted(Instant since) {
        return observed.now().isAfter(since.plus(AgentReports.NORMAL_WAIT));
    }

    /** Whether something happened during this transition. Kubernetes gives its times in whole seconds. */
    boolean covers(Instant time) {
        return !time.isBefore(journal.openedAt().truncatedTo(ChronoUnit.SECONDS));
    }

    Instant newDeadline() {
        return journal.to().assignment().transitionTimeout().after(observed.now());
    }

    Optional<OperandPod> podOf(Operand operand) {
        return observed.cluster().stateOf(operand);
    }

    /** Whether the operand did not run at this revision before the transition. */
    boolean introduces(Operand operand) {
        return Operand.allOf(journal.from()).stream()
                .noneMatch(old -> old.revision().equals(operand.revision()));
    }
}
