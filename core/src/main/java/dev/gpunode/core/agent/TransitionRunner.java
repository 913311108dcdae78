package dev.gpunode.core.agent;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.journal.Progress;
import dev.gpunode.core.journal.Progress.Setback;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.DesiredHostState;
import dev.gpunode.core.plan.DisruptionScope;
import dev.gpunode.core.plan.GpuClients;
import dev.gpunode.core.plan.HostWrite;
import dev.gpunode.core.plan.LastAppliedState;
import dev.gpunode.core.plan.NodeReadiness;
import dev.gpunode.core.plan.Planner;
import dev.gpunode.core.plan.Step;
import dev.gpunode.core.plan.TransitionPlan;
import dev.gpunode.core.plan.Validation;
import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Carries an open journal to its end: forward if it can, back if it must. */
record TransitionRunner(Observation observed, Journal journal) {
    private static final int ATTEMPTS = 3;
    private static final int REBOOTS = 2;
    private static final Duration FOR_A_WORKLOAD = Duration.ofSeconds(30);
    static final String REBOOTED = "was interrupted by " + REBOOTS + " reboots, so its steps are not repeated";
    static final String NOT_VALIDATED = "failed validation: a container ";
    private static final Duration BETWEEN_ATTEMPTS = Duration.ofSeconds(1);

    Decision decide() {
        var checkpoint = observed.checkpoint();
        if (!journal.equals(checkpoint.journal())) {
            return new Decision.Save(checkpoint.having(journal.before()).withJournal(journal));
        }
        // While a write is in the kernel the host may still change, so no step, rollback or restore may run.
        var inFlight = observed.writes().inFlight();
        if (inFlight != null) {
            boolean stuck = overdue() && lasted(inFlight.since());
            return report(stuck ? List.of(Blockers.stuckWrite(observed, inFlight)) : List.of());
        }
        if (checkpoint.hasEnded(journal)) {
            return ending().close();
        }
        if (journal.acting() && !progress().bootId().equals(observed.host().bootId())) {
            return afterReboot();
        }
        var stuck = Blockers.stuckModule(observed);
        if (stuck.isPresent()) {
            return journal.acting() ? report(overdue() ? List.of(stuck.get()) : List.of()) : waitFor(stuck.get());
        }
        return observed.usage() == null ? new Decision.Inspect() : work(observed.usage());
    }

    private Decision work(DeviceUsage usage) {
        var route = new TransitionPlan(
                DesiredHostState.of(journal, observed.host()), observed.host(), usage, observed.cluster());
        var whole = new Planner(observed.where(), observed.host(), usage, LastAppliedState.NONE, observed.cluster())
                .withLateUsers(journal, route);
        if (!whole.running().equals(journal.running())) {
            return update(whole, "note what has started on the host meanwhile");
        }
        var steps = route.steps().stream()
                .filter(step -> !isSkippable(step) && !waitsForTheClose(step))
                .toList();
        boolean back = progress().rollingBack();
        var marker = journal.acting()
                ? Housekeeping.markers(
                        observed, back ? journal.from() : journal.to(), back ? journal.to() : journal.from())
                : Optional.<Decision>empty();
        if (marker.isPresent()) {
            return marker.get();
        }
        var slowPods = Blockers.slowPods(
                observed,
                pod -> !Collections.disjoint(pod.gates(), journal.labels().keySet()));
        if (!journal.acting() && observed.node().labels().containsKey(OperandKind.VALIDATOR.revisionLabel())) {
            steps = withValidatorRetiredFirst(steps);
        }
        // With no steps at all, restarting the paused pods is the whole purpose.
        if (steps.isEmpty() && (journal.acting() || slowPods.isEmpty())) {
            return offer();
        }
        if (progress().resumedAt() != null) {
            return again("had to " + steps.get(0).describe() + " once more");
        }
        var obstacle = Blockers.foreignPause(observed)
                .or(() -> Blockers.reenabled(observed, journal))
                .or(() -> slowPods);
        var lastPause = Housekeeping.pauseDraPlugin(observed, journal, route);
        if (obstacle.isEmpty() && lastPause.isPresent()) {
            return lastPause.get();
        }
        obstacle = obstacle.or(
                () -> Blockers.users(observed, route, GpuClients.of(route).withoutToolkit()));
        if (obstacle.isPresent()) {
            var found = obstacle.get();
            return new OrphanedPauses(observed)
                    .restoring()
                    .or(() -> forADrain(route, found))
                    .orElseGet(() -> waitFor(found));
        }
        if (!journal.acting()) {
            return markActing(steps.get(0));
        }
        return act(route, steps, usage);
    }

    /** The steps are done. A change has succeeded, and a rollback is complete, only once the GPUs are offered. */
    private Decision offer() {
        var offering = AdvertisingWait.of(observed, journal);
        if (!offering.awaited().isEmpty()) {
            var first = journal.acting()
                    ? offering.slowPods().map(this::waitFor).or(offering::resume)
                    : Optional.of(markActing(null));
            if (first.isPresent()) {
                return first.get();
            }
        }
        var waits = offering.waits();
        if (waits.isEmpty()) {
            return progress().rollingBack() ? ending().rolledBack() : ending().arrived();
        }
        var wait = waits.get(0).finding();
        var stop = waits.stream()
                .map(each -> permanentStartFailure(each.operand(), each.equals(waits.get(0))))
                .flatMap(Optional::stream)
                .findFirst()
                .or(() -> overdue()
                        ? Optional.of(
                                new OperandStartFailures.Stop("ran out of time. " + wait.message(), Setback.TEMPORARY))
                        : Optional.empty());
        if (offering.needsARestart() && progress().attempts() + 1 < ATTEMPTS) {
            return again("did not get all GPUs advertised");
        }
        if (stop.isPresent()) {
            return progress().rollingBack()
                    ? ending().notOfferedAgain(stop.get().cause())
                    : giveUp(stop.get());
        }
        boolean ordinary = !lasted(Objects.requireNonNull(progress().resumedAt()));
        return report(ordinary || progress().rollingBack() ? List.of() : List.of(wait));
    }

    /** Something has changed under the operands since the pause ended, so they stop and start again. */
    private Decision again(String trouble) {
        return progress().attempts() + 1 < ATTEMPTS
                ? new Decision.Patch(
                        Housekeeping.pauseAgain(
                                observed, journal.with(progress().afterFailure(trouble))),
                        "pause again, as it " + trouble)
                : giveUp(trouble);
    }

    /** No pod is evicted while a journal is open. So one that has a workload in its way ends, and the put-back asks for a grant. */
    private Optional<Decision> forADrain(TransitionPlan route, StatusReason obstacle) {
        var holders = GpuClients.of(route);
        if (obstacle.reason() != Reason.DEVICE_IN_USE
                || (new DisruptionScope(route).podsAtRisk().isEmpty()
                        && holders.withoutWorkloads().equals(holders))) {
            return Optional.empty();
        }
        if (progress().rollingBack()) {
            return overdue() || journal.grant() == null || observed.spec().grant() == null
                    ? Optional.of(giveUp("was held up. " + obstacle.message()))
                    : Optional.empty();
        }
        // With no function half way to another driver, a put-back has nothing to undo.
        return journal.isReapply()
                        && route.moving().isEmpty()
                        && observed.now().isAfter(journal.openedAt().plus(FOR_A_WORKLOAD))
                ? Optional.of(ending().abandoned(obstacle))
                : Optional.empty();
    }

    /** Every transition is validated anew, so the pod that validated the last one has to go. */
    private static List<Step> withValidatorRetiredFirst(List<Step> steps) {
        var first = steps.isEmpty() ? null : steps.get(0);
        var kinds = first instanceof Step.Retire retire ? retire.kinds() : List.<OperandKind>of();
        return Stream.concat(
                        Stream.of(new Step.Retire(Stream.concat(kinds.stream(), Stream.of(OperandKind.VALIDATOR))
                                .distinct()
                                .toList())),
                        steps.stream())
                .toList();
    }

    private Decision act(TransitionPlan route, List<Step> steps, DeviceUsage usage) {

        if (steps.get(0) instanceof Step.AwaitReady await && await.operand().kind() == OperandKind.VALIDATOR) {
            return awaitValidation(await.operand(), route.validation(await.operand()));
        }
        return steps.stream()
                .<Optional<OperandStartFailures.Stop>>map(step ->
                        step instanceof Step.AwaitReady await && await.operand().kind() != OperandKind.VALIDATOR
                                ? permanentStartFailure(await.operand(), step.equals(steps.get(0)))
                                : Optional.empty())
                .flatMap(Optional::stream)
                .findFirst()
                .map(this::giveUp)
                .or(() -> dividing(new PartitionWaits(observed, journal, route), steps.get(0)))
                .or(() -> HostWrite.next(steps, observed.host(), usage).map(this::attempt))
                .orElseGet(() -> inCluster(steps.get(0)));
    }

    /** A validator that never starts proves as little as one that fails: users' pods would not start either. */
    private Decision awaitValidation(Operand validator, Validation validation) {
        var wait = NodeReadiness.notReady(validator, observed.cluster(), observed.where());
        var failure = validation.failure().map(words -> NOT_VALIDATED + words);
        if (failure.isPresent()
                && validation instanceof Validation.Saw
                && progress().attempts() + 1 < ATTEMPTS) {
            // The check has passed, so the kubelet does not repeat it. The GPU may only have been away at that moment.
            var counted = journal.with(progress().afterFailure(failure.get())).write();
            return new Decision.Patch(
                    Housekeeping.retire(
                            new Step.Retire(List.of(OperandKind.VALIDATOR)),
                            NodeChange.NONE.annotate(WellKnownKeys.JOURNAL, counted)),
                    "validate again");
        }
        var starts = new OperandStartFailures(observed, journal);
        return failure.map(cause -> new OperandStartFailures.Stop(cause, Setback.LASTING))
                .or(() -> observed.cluster()
                        .podOf(validator)
                        .map(PodView::operand)
                        .filter(pod -> overdue() && lasted(pod.createdAt()))
                        .map(pod -> new OperandStartFailures.Stop(
                                NOT_VALIDATED + "did not start in time. " + wait.message(), Setback.TEMPORARY)))
                .or(() -> starts.notPulled(validator))
                .or(() -> starts.unwanted(validator))
                .map(this::giveUp)
                .orElseGet(() -> untilDeadline(wait));
    }

    /** Conditional, like the operator's restore for a lost agent: only one of the two can land. */
    private Decision markActing(@Nullable Step first) {
        var acting = journal.asActing()
                .with(Progress.start(null, observed.host().bootId(), progress().deadline()));
        var change = NodeChange.NONE.annotate(WellKnownKeys.JOURNAL, acting.write());
        return first instanceof Step.Retire retire
                ? new Decision.Patch(
                        Housekeeping.retire(retire, change), "mark the journal acting, and retire " + retire.subject())
                : new Decision.Patch(change, "mark the journal acting");
    }

    private Optional<Decision> dividing(PartitionWaits waits, Step next) {
        return waits.refusal(next)
                .map(why -> giveUp(new OperandStartFailures.Stop(why, Setback.LASTING)))
                .or(() -> waits.reboot(next).map(finding -> report(List.of(finding))))
                .or(() -> waits.nudge(next).map(Decision.Write::new))
                .or(() -> waits.waiting(next).map(this::untilDeadline));
    }

    private Decision untilDeadline(StatusReason wait) {
        return overdue()
                ? giveUp("ran out of time. " + wait.message())
                : report(lasted(journal.openedAt()) ? List.of(wait) : List.of());
    }

    private Decision inCluster(Step step) {
        if (step instanceof Step.Retire retire) {
            return new Decision.Patch(Housekeeping.retire(retire, NodeChange.NONE), "retire " + retire.subject());
        }
        if (step instanceof Step.Deploy deploy) {
            // An earlier wait may have used up the time. An operand that is given none would be rolled back unseen.
            var renewed = journal.with(progress().until(newDeadline())).write();
            return Housekeeping.deploy(
                    observed,
                    deploy.operands(),
                    overdue() ? NodeChange.NONE.annotate(WellKnownKeys.JOURNAL, renewed) : NodeChange.NONE,
                    change -> new Decision.Patch(change, "deploy " + deploy.subject()));
        }
        if (step instanceof Step.AwaitReady await) {
            return untilDeadline(NodeReadiness.notReady(await.operand(), observed.cluster(), observed.where()));
        }
        var kind = ((Step.AwaitExit) step).kind();
        return waitFor(Blockers.slowPods(observed, pod -> pod.runs(kind))
                .orElse(StatusReason.of(
                        Reason.DRAIN_BLOCKED,
                        "The " + kind + " container on " + observed.where()
                                + " has outlived its pod. Stop it there.")));
    }

    /** @param next whether nothing else is waited for first */
    private Optional<OperandStartFailures.Stop> permanentStartFailure(Operand operand, boolean next) {
        var starts = new OperandStartFailures(observed, journal);
        return starts.crashing(operand)
                .or(() -> starts.notPulled(operand))
                .or(() -> next ? starts.unwanted(operand) : Optional.empty());
    }

    private Decision attempt(HostWrite write) {
        var earlier = observed.writes().tried().get(write);
        if (earlier == null) {
            return new Decision.Write(write);
        }
        if (observed.now().isBefore(earlier.at().plus(BETWEEN_ATTEMPTS))) {
            return report(List.of());
        }
        var error = "could not " + write.describe() + ": "
                + Objects.requireNonNullElse(earlier.error(), "the host reported success, but does not show it");
        return progress().attempts() + 1 < ATTEMPTS
                ? update(journal.with(progress().afterFailure(error)), "record that it " + error)
                : giveUp(error);
    }

    private static boolean waitsForTheClose(Step step) {
        return step instanceof Step.Deploy deploy
                && deploy.operands().stream().allMatch(operand -> operand.kind().isAddOn());
    }

    private boolean isSkippable(Step step) {
        return step instanceof Step.Start start
                && Optional.ofNullable(observed.writes().tried().get(new HostWrite.Switch(start.user(), true)))
                        .filter(Writes.Result::skippable)
                        .isPresent();
    }

    /**
     * Before the first host step, a wait ends at the deadline with the labels restored; the next plan then names the same
     * obstacle, and starts again once it has gone. After it, only a holder of a forward step is a reason to turn back.
     */
    private Decision waitFor(StatusReason obstacle) {
        if (overdue() && !journal.acting()) {
            return ending().abandoned(obstacle);
        }
        if (overdue()
                && obstacle.reason() == Reason.DEVICE_IN_USE
                && !progress().rollingBack()) {
            return giveUp("ran out of time. " + obstacle.message());
        }
        boolean ordinary = obstacle.reason() == Reason.DRAIN_BLOCKED || obstacle.reason() == Reason.DEVICE_IN_USE;
        return report(ordinary && !lasted(journal.openedAt()) ? List.of() : List.of(obstacle));
    }

    /** One reboot may be chance. A second suggests that the step itself brings the host down. */
    private Decision afterReboot() {
        return progress().reboots() + 1 < REBOOTS
                ? update(
                        journal.with(progress().afterReboot(observed.host().bootId(), newDeadline())),
                        "record a reboot")
                : giveUp(REBOOTED);
    }

    private Decision giveUp(String error) {
        return giveUp(new OperandStartFailures.Stop(error, Setback.TEMPORARY));
    }

    private Decision giveUp(OperandStartFailures.Stop stop) {
        if (progress().rollingBack()) {
            return ending().rollbackFailed(stop.cause());
        }
        var cause = stop.cause().replaceFirst("\\.$", "");
        var back = journal.with(
                Progress.back(cause, stop.setback(), observed.host().bootId(), newDeadline()));
        var purpose = "roll back, as it " + cause;
        return progress().resumedAt() == null
                ? update(back, purpose)
                : new Decision.Patch(Housekeeping.pauseAgain(observed, back), purpose);
    }

    private Decision update(Journal changed, String purpose) {
        return new Decision.Patch(NodeChange.NONE.annotate(WellKnownKeys.JOURNAL, changed.write()), purpose);
    }

    private Decision report(List<StatusReason> blockers) {
        // The grant already shows the node as changing, so its request may stand through a short transition.
        var published = observed.published();
        boolean ordinary = blockers.isEmpty() && journal.grant() != null && !lasted(journal.openedAt());
        return new Decision.Report(
                ordinary
                                && published != null
                                && published.request() != null
                                && published.blockers().isEmpty()
                        ? published
                        : AgentReports.during(observed, journal, blockers),
                true);
    }

    private TransitionFinalizer ending() {
        return new TransitionFinalizer(observed, journal);
    }

    private Progress progress() {
        return journal.progress();
    }

    private boolean overdue() {
        return observed.now().isAfter(progress().deadline());
    }

    private boolean lasted(Instant since) {
        return observed.now().isAfter(since.plus(AgentReports.ORDINARY_WAIT));
    }

    private Instant newDeadline() {
        return journal.to().assignment().transitionTimeout().after(observed.now());
    }
}
