package dev.gpunode.core.agent;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.Phase;
import dev.gpunode.core.journal.Cause;
import dev.gpunode.core.journal.FailureKind;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.journal.Progress;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.operand.VariableValues;
import dev.gpunode.core.plan.NodeReadiness;
import dev.gpunode.core.plan.TransitionPlan;
import dev.gpunode.core.plan.step.GpuDisruption;
import dev.gpunode.core.plan.step.HostWrite;
import dev.gpunode.core.plan.step.Step;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Takes an open journal to its end, one decision at a time. The steps are planned again for every decision and only the first one is taken,
 * so any half-finished state is a valid start. {@link OpenTransition} handles waits and failures, and {@link TransitionFinalizer} the end.
 */
final class TransitionRunner {
    private static final int MAX_REBOOTS = 2;
    private static final Duration RETRY_DELAY = Duration.ofSeconds(1);

    /** How long a reapply waits for a workload, before it ends and asks for a grant. */
    private static final Duration WORKLOAD_TIMEOUT = Duration.ofSeconds(30);

    private final Observation observed;
    private final Journal journal;
    private final Progress progress;
    private final OpenTransition transition;
    private final OperandLabels labels;

    TransitionRunner(Observation observed, Journal journal) {
        this.observed = observed;
        this.journal = journal;
        progress = journal.progress();
        transition = new OpenTransition(observed, journal);
        labels = new OperandLabels(observed);
    }

    Decision decide() {
        return new RebootStep(transition).ifNeededBy(next());
    }

    private Decision next() {
        var urgent = beforeAnyStep();
        var usage = observed.usage();
        if (urgent.isPresent() || usage == null) {
            return urgent.orElseGet(Decision.Inspect::new);
        }
        var plan = TransitionPlan.of(journal, observed.host(), usage, observed.cluster());
        var updated = plan.withLateClients(journal);
        if (!updated.running().equals(journal.running())) {
            return OpenTransition.update(updated, "record the GPU clients that have started on the host");
        }
        var steps = plan.steps().stream().filter(this::isDue).toList();
        var markers = new ValidationMarkers(observed);
        return switch (Phase.of(journal)) {
            case PAUSING -> pausing(plan, steps);
            case ACTING -> markers.update(journal.to(), journal.from()).orElseGet(() -> acting(plan, steps));
            case RESTORING -> markers.update(journal.to(), journal.from()).orElseGet(() -> restoring(steps));
            case ROLLING_BACK -> markers.update(journal.from(), journal.to()).orElseGet(() -> rollingBack(plan, steps));
            case IDLE, REQUESTED, DRAINING, DRAINED, RELEASING ->
                throw new IllegalStateException("these phases have no journal");
        };
    }

    /** Lists what comes first in every phase, most urgent first. */
    private Optional<Decision> beforeAnyStep() {
        var checkpoint = observed.checkpoint();
        if (storesVariableValues()) {
            return Optional.of(
                    OpenTransition.update(journal, "remove the values of environment variables from the journal"));
        }
        if (!journal.equals(checkpoint.journal())) {
            return Optional.of(new Decision.Save(checkpoint.withJournal(journal)));
        }
        var waiting = new RebootStep(transition).next().or(this::waitForHostWrite);
        if (waiting.isPresent()) {
            return waiting;
        }
        if (mayClose(journal, observed)) {
            // The report that ends a transition must not show a canary's fault without its failure.
            return Soak.update(observed)
                    .or(() -> Optional.of(transition.finalizer().close()));
        }
        if ((journal.acting() || journal.keepsTarget()) && !progress.bootId().equals(observed.bootId())) {
            return Optional.of(afterReboot());
        }
        var unloading = observed.blockers().unloadingModule();
        return unloading
                .map(module -> journal.acting()
                        ? transition.reportIf(transition.isOverdue(), module)
                        : transition.waitFor(module))
                .or(new ResetResult(transition)::record);
    }

    /** A journal of format 1 may hold passwords, and a long time may pass before its next change. */
    private boolean storesVariableValues() {
        var stored = observed.node().annotations().getOrDefault(WellKnownKeys.JOURNAL, "");
        return VariableValues.areIn(stored) && !stored.equals(journal.write());
    }

    /**
     * While a write is in the kernel, the host may still change. No step, rollback or label restore runs until the write returns.
     *
     * @implNote Rule: wait-for-host-write
     */
    private Optional<Decision> waitForHostWrite() {
        return Optional.ofNullable(observed.writes().inFlight())
                .map(write -> transition.reportIf(
                        transition.isOverdue() && transition.hasLasted(write.since()),
                        observed.blockers().stuckWrite(write)));
    }

    /**
     * A journal is closed only when its outcome is in the state file. A newer spec does not end it.
     *
     * @implNote Rule: journal-before-spec
     */
    private static boolean mayClose(Journal journal, Observation observed) {
        return observed.checkpoint().hasEnded(journal);
    }

    /**
     * One reboot may be a coincidence. A second suggests that the step itself brings the host down. The journal's own reboot does not
     * count. Any reboot does the work of a reset.
     */
    private Decision afterReboot() {
        if (journal.keepsTarget() && !journal.acting()) {
            return transition
                    .finalizer()
                    .abandoned(StatusReason.of(Reason.TRANSITIONING, "The host rebooted before the agent began."));
        }
        if (journal.keepsTarget()
                && observed.checkpoint().past(observed.host()).addressesHaveShifted(observed.host())) {
            return transition.finalizer().maintenanceFailed("The GPUs have other PCI addresses since the reboot.");
        }
        int planned = journal.rebootFrom() == null ? 0 : 1;
        if (progress.reboots() + 1 < MAX_REBOOTS + planned) {
            return OpenTransition.update(
                    journal.withMaintenanceDone()
                            .with(progress.afterReboot(observed.bootId(), transition.newDeadline())),
                    "record a reboot");
        }
        var message = "The host steps were interrupted by " + MAX_REBOOTS + " reboots, so they are not repeated.";
        return transition.fail(Cause.of(FailureKind.REBOOTS, message));
    }

    /** Waits until the paused pods are gone and nothing uses the GPUs, and then marks the journal as acting. */
    private Decision pausing(TransitionPlan plan, List<Step> planned) {
        var steps = withValidatorRetired(planned);
        // A transition with no steps only restarts the paused pods.
        return steps.isEmpty() && pausedPods().isEmpty() && !mustRestartDraDriver()
                ? new AdvertisingWait(transition).decide()
                : advance(plan, steps);
    }

    /**
     * Takes the next step. After the last one, the labels are restored. That starts the device plugin or the DRA driver, so it waits for
     * the pods that have a GPU from the other.
     */
    private Decision acting(TransitionPlan plan, List<Step> steps) {
        return steps.isEmpty()
                        && !mustRestartDraDriver()
                        && plan.scope().podsAtRisk().isEmpty()
                ? new AdvertisingWait(transition).decide()
                : advance(plan, steps);
    }

    /** A label that someone has enabled again is not paused a second time. */
    private boolean mustRestartDraDriver() {
        return labels.mustRestartDraDriver() && !journal.labels().containsKey(DeployLabels.DRA_PLUGIN);
    }

    /** Waits until the GPUs are advertised. If the host has changed under the operands, they are paused again. */
    private Decision restoring(List<Step> steps) {
        return steps.isEmpty()
                ? new AdvertisingWait(transition).decide()
                : transition.pauseAndRetry("The step " + steps.get(0).describe() + " had to be repeated.");
    }

    /** A rollback acts and restores like a change, with the earlier target as its goal. */
    private Decision rollingBack(TransitionPlan plan, List<Step> steps) {
        return progress.resumedAt() == null ? acting(plan, steps) : restoring(steps);
    }

    /** Takes the first step, unless something is in its way. These checks are repeated before every step. */
    private Decision advance(TransitionPlan plan, List<Step> steps) {
        var blockers = observed.blockers();
        var blocker =
                blockers.foreignPause().or(() -> blockers.reenabled(journal)).or(this::pausedPods);
        if (blocker.isPresent()) {
            return blockedBy(blocker.get(), plan);
        }
        var scope = plan.scope();
        return labels.pauseDraDriver(journal, plan)
                .or(() -> scope.blocker(observed.where(), scope.clients().withoutRetired())
                        .map(users -> blockedBy(users, plan)))
                .orElseGet(() -> mustMarkActing() ? transition.markActing(steps) : takeStep(plan, steps));
    }

    /**
     * The journal is marked as acting before the first step, so that the operator no longer closes it for a lost agent.
     *
     * @implNote Rule: mark-acting-first
     */
    private boolean mustMarkActing() {
        return !journal.acting();
    }

    private Decision takeStep(TransitionPlan plan, List<Step> steps) {
        if (steps.isEmpty()) {
            return new AdvertisingWait(transition).decide();
        }
        var next = steps.get(0);
        var starts = new OperandStarts(transition);
        if (next instanceof Step.AwaitReady await && await.operand().kind() == OperandKind.VALIDATOR) {
            return starts.awaitValidation(await.operand(), plan.validation(await.operand()));
        }
        var partitions = new PartitionWaits(transition, plan);
        var decision = starts.failureAmong(steps).map(transition::fail).or(() -> partitions.before(next));
        return decision.orElseGet(() -> Step.runFirst(steps, new StepRunner(partitions)));
    }

    /** Turns each kind of step into a decision. */
    private final class StepRunner implements Step.Runner<Decision> {
        private final PartitionWaits partitions;

        StepRunner(PartitionWaits partitions) {
            this.partitions = partitions;
        }

        /** A write that has been made and is still planned has failed, whatever it returned. */
        @Override
        public Decision write(HostWrite write) {
            var earlier = observed.writes().tried().get(write);
            if (earlier == null) {
                return new Decision.Write(write);
            }
            if (observed.now().isBefore(earlier.at().plus(RETRY_DELAY))) {
                return transition.report(List.of());
            }
            var detail = Objects.requireNonNullElse(earlier.error(), "the host reported success, but does not show it");
            var error = Cause.endSentence("The agent could not " + write.describe() + ": " + detail);
            return transition.hasAttemptsLeft()
                    ? OpenTransition.update(transition.afterFailure(error), "record a failed attempt. " + error)
                    : transition.fail(Cause.of(FailureKind.STEP_FAILED, error));
        }

        @Override
        public Decision awaitPartition(Step.Partition step) {
            return transition.waitUntilDeadline(partitions.notReadyFor(step));
        }

        @Override
        public Decision retire(Step.Retire step) {
            return new Decision.Patch(OperandLabels.retire(step.kinds(), NodeChange.NONE), "retire " + step.subject());
        }

        /** If earlier waits have used up the time, the deadline is renewed. Otherwise the operand would be rolled back before it could start. */
        @Override
        public Decision deploy(Step.Deploy step) {
            var base = transition.isOverdue()
                    ? OperandLabels.store(journal.with(progress.withDeadline(transition.newDeadline())))
                    : NodeChange.NONE;
            return labels.deploy(
                    step.operands(), base, change -> new Decision.Patch(change, "deploy " + step.subject()));
        }

        @Override
        public Decision awaitExit(OperandKind kind) {
            var message = "The " + kind + " container on " + observed.where()
                    + " is still running although its pod is gone. Stop the container on the host.";
            var pods = observed.blockers().remainingPods(pod -> pod.runs(kind));
            return transition.waitFor(pods.orElse(StatusReason.of(Reason.DRAIN_BLOCKED, message)));
        }

        @Override
        public Decision awaitReady(Operand operand) {
            return transition.waitUntilDeadline(NodeReadiness.notReady(operand, observed.cluster(), observed.where()));
        }
    }

    private Decision blockedBy(StatusReason blocker, TransitionPlan plan) {
        var decision = new OrphanedPauses(observed).restore().or(() -> endForDrain(blocker, plan));
        return decision.orElseGet(() -> transition.waitFor(blocker));
    }

    /** No pod is evicted while a journal is open. So a transition that a workload blocks has to end, and the agent then asks for a grant. */
    private Optional<Decision> endForDrain(StatusReason blocker, TransitionPlan plan) {
        var clients = plan.scope().clients();
        boolean hasWorkloads = !plan.scope().podsAtRisk().isEmpty()
                || !clients.withoutWorkloads().equals(clients);
        if (blocker.reason() != Reason.DEVICE_IN_USE || !hasWorkloads) {
            return Optional.empty();
        }
        if (progress.rollingBack()) {
            boolean granted = journal.grant() != null && observed.spec().grant() != null;
            var cause = Cause.of(FailureKind.TIMED_OUT, "A workload was in the way.")
                    .whileWaitingFor(blocker);
            return granted && !transition.isOverdue() ? Optional.empty() : Optional.of(transition.fail(cause));
        }
        // A reapply has nothing to undo if no PCI function is on its way to another driver.
        boolean nothingToUndo = journal.keepsTarget()
                ? !journal.acting()
                : journal.isReapply() && plan.moving().isEmpty();
        boolean late = observed.now().isAfter(journal.openedAt().plus(WORKLOAD_TIMEOUT));
        return nothingToUndo && late ? Optional.of(transition.finalizer().abandoned(blocker)) : Optional.empty();
    }

    /**
     * No step runs until the pods of the paused labels are gone.
     *
     * @implNote Rule: paused-pods-leave-first
     */
    private Optional<StatusReason> pausedPods() {
        var paused = journal.labels().keySet();
        return observed.blockers().remainingPods(pod -> !Collections.disjoint(pod.gates(), paused));
    }

    /** Add-ons are deployed when the pause ends. A service that no longer exists is not started. */
    private boolean isDue(Step step) {
        if (step instanceof Step.Deploy deploy) {
            return !deploy.operands().stream().map(Operand::kind).allMatch(OperandKind::isAddOn);
        }
        var result = step instanceof Step.Direct it
                ? observed.writes().resultOf(it.write()).orElse(null)
                : null;
        return result == null || !result.skippable();
    }

    /** Every transition is validated again, so the validator of the previous one is retired, along with the operands of the first step. */
    private List<Step> withValidatorRetired(List<Step> steps) {
        if (!observed.node().labels().containsKey(OperandKind.VALIDATOR.revisionLabel())) {
            return steps;
        }
        var kinds = Stream.concat(OpenTransition.retiredFirst(steps).stream(), Stream.of(OperandKind.VALIDATOR));
        var retire = new Step.Retire(kinds.distinct().toList(), GpuDisruption.NONE);
        return Stream.concat(Stream.of(retire), steps.stream()).toList();
    }
}
