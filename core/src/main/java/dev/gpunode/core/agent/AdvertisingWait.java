package dev.gpunode.core.agent;

import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.NodeReadiness;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.Optional;

/** The last stage of a change or a rollback. The labels are restored, and the journal stays open until the GPUs are advertised. */
final class AdvertisingWait {
    /** The operands get this long to start, even if earlier waits have used up the time of the transition. */
    private static final Duration MIN_START_TIME = Duration.ofMinutes(2);

    private static final Duration ADVERTISE_TIMEOUT = Duration.ofMinutes(1);

    private final OpenTransition transition;
    private final Observation observed;
    private final Journal journal;
    private final boolean rollingBack;

    AdvertisingWait(OpenTransition transition) {
        this.transition = transition;
        observed = transition.observed();
        journal = transition.journal();
        rollingBack = journal.progress().rollingBack();
    }

    /** A reapply waits for nothing, because it has no earlier state to return to. Nor does a failed repair, or a rollback to a host that served no GPU. */
    Decision decide() {
        var target = rollingBack ? journal.from() : journal.to();
        if (target == null || journal.isReapply()) {
            return finish();
        }
        if (rollingBack && (journal.keepsTarget() || !wasInPlace(target))) {
            return finish();
        }
        var operands = observed.readiness(target).operandsToAwait();
        var awaited = operands.stream().filter(this::isEssential).toList();
        if (awaited.isEmpty()) {
            return finish();
        }
        if (!journal.acting()) {
            return transition.markActing(List.of());
        }
        var decision = remainingPods(awaited)
                .map(transition::waitFor)
                .or(() -> awaitOldSlices(awaited))
                .or(() -> endPause(target));
        return decision.orElseGet(() -> await(awaited, target));
    }

    private Decision finish() {
        if (transition.awaitsSliceRemoval()) {
            return transition.report(List.of());
        }
        var finalizer = transition.finalizer();
        return rollingBack ? finalizer.rolledBack() : finalizer.succeeded();
    }

    /** A first setup is not rolled back for an add-on that advertises no GPU, because the node would be left with no GPUs at all. */
    private boolean isEssential(Operand operand) {
        if (NodeReadiness.isPlugin(operand.kind())) {
            return true;
        }
        boolean addOn = operand.kind().isAddOn();
        boolean firstSetup = Operand.allOf(journal.from()).isEmpty();
        return rollingBack ? !addOn : addOn && !firstSetup && transition.introduces(operand);
    }

    private boolean wasInPlace(ResolvedTarget from) {
        return observed.host().bindingsOf(from.cards()).stream().allMatch(this::wasBound);
    }

    private boolean wasBound(DriverBinding wanted) {
        for (var found : journal.before()) {
            if (found.address().equals(wanted.address())) {
                return Objects.equals(found.driver(), wanted.driver());
            }
        }
        return observed.host().find(wanted).stream().anyMatch(function -> function.isOn(wanted.driver()));
    }

    /** An add-on that has not stopped yet would continue with the GPUs that it found before the pause. */
    private Optional<StatusReason> remainingPods(List<Operand> awaited) {
        if (journal.progress().resumedAt() != null) {
            return Optional.empty();
        }
        var paused = LabelPause.ours(observed.node().labels());
        var all = awaited.stream().map(Operand::kind);
        var kinds = all.filter(kind -> paused.containsKey(kind.deployLabel())).toList();
        return observed.blockers().remainingPods(pod -> kinds.stream().anyMatch(pod::runs));
    }

    /**
     * Nothing in a ResourceSlice says which pod has written it. So a new version of the DRA driver starts only after the
     * kubelet has deleted the slices of the old one, which would otherwise pass for its own.
     */
    private Optional<Decision> awaitOldSlices(List<Operand> awaited) {
        var from = journal.from();
        boolean waits = !rollingBack
                && from != null
                && from.usesDra()
                && Operand.find(awaited, OperandKind.DRA_DRIVER)
                        .filter(transition::introduces)
                        .isPresent()
                && transition.awaitsSlicesOfRetiredDriver();
        return waits ? Optional.of(transition.report(List.of())) : Optional.empty();
    }

    /** Restores the labels and deploys the add-ons. Returns empty once that has been done. */
    private Optional<Decision> endPause(ResolvedTarget target) {
        var labels = new OperandLabels(observed);
        var addOns = labels.undeployedAddOns(target);
        var progress = journal.progress();
        if (progress.resumedAt() != null && addOns.isEmpty()) {
            return Optional.empty();
        }
        var deadline =
                Collections.max(List.of(progress.deadline(), observed.now().plus(MIN_START_TIME)));
        var resumed = journal.with(progress.withResumedAt(observed.now()).withDeadline(deadline));
        var restore = labels.endPause(journal, target).annotate(WellKnownKeys.JOURNAL, resumed.write());
        var purpose = "end the pause, and wait until the GPUs are advertised";
        return Optional.of(labels.deploy(addOns, restore, change -> new Decision.Patch(change, purpose)));
    }

    private Decision await(List<Operand> awaited, ResolvedTarget target) {
        var readiness = observed.readiness(target);
        var advertised = observed.node().gpuResources();
        var pending = new ArrayList<>(awaited);
        pending.removeIf(
                operand -> readiness.shortfallOf(operand.kind(), advertised).isEmpty());
        if (pending.isEmpty()) {
            return rollingBack
                    ? finish()
                    : new ClaimCheck(transition).decide(target).orElseGet(this::finish);
        }
        // A plugin misses a card that comes back after the plugin has started.
        if (transition.hasAttemptsLeft()
                && readiness.isShortSince(observed.now().minus(ADVERTISE_TIMEOUT), advertised)) {
            return transition.pauseAndRetry("The kubelet did not advertise all GPUs.");
        }
        var wait = readiness.shortfallOf(pending.get(0).kind(), advertised).orElseThrow();
        var starts = new OperandStarts(transition);
        var failures = pending.stream().flatMap(operand -> starts.failureOf(operand).stream());
        var failure = starts.failureOfNext(pending.get(0)).or(failures::findFirst);
        if (failure.isPresent() || transition.isOverdue()) {
            var cause = failure.orElseGet(() -> OpenTransition.timedOut(wait));
            return rollingBack ? transition.finalizer().notAdvertisedAgain(cause) : transition.fail(cause);
        }
        var resumedAt = Objects.requireNonNull(journal.progress().resumedAt());
        return transition.reportIf(!rollingBack && transition.hasLasted(resumedAt), wait);
    }
}
