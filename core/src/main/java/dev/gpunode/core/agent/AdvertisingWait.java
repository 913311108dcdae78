package dev.gpunode.core.agent;

import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.plan.NodeReadiness;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The last stage of a change, and of its rollback: the pause ends, and the journal stays open until the GPUs are offered.
 *
 * @param awaited the operands that have to come up; with none, the transition ends with its last step
 */
record AdvertisingWait(Observation observed, Journal journal, ResolvedTarget target, List<Operand> awaited) {

    /** What the operands are given, even if earlier waits have used up the transition's time. */
    private static final Duration TO_START = Duration.ofMinutes(2);

    private static final Duration TO_ADVERTISE = Duration.ofMinutes(1);

    /** An operand that has yet to do its part, and why. */
    record Wait(Operand operand, StatusReason finding) {}

    /** A put-back waits for nothing, as it has nothing to go back to. Nor does a rollback to a host that served no GPU. */
    static AdvertisingWait of(Observation observed, Journal journal) {
        boolean back = journal.progress().rollingBack();
        var target = back ? journal.from() : journal.to();
        if (target == null || journal.isReapply() || (back && !wasInPlace(observed, journal, target))) {
            return new AdvertisingWait(observed, journal, journal.to(), List.of());
        }
        var awaited = observed.service(target).operandsToAwait().stream()
                .filter(operand -> NodeReadiness.isPlugin(operand.kind())
                        || (back
                                ? !operand.kind().isAddOn()
                                : operand.kind().isAddOn() && isNew(operand, journal.from())))
                .toList();
        return new AdvertisingWait(observed, journal, target, awaited);
    }

    /** A node's first set-up is not undone for an add-on that offers no GPU: the node would be left with none. */
    private static boolean isNew(Operand operand, @Nullable ResolvedTarget from) {
        return !Operand.allOf(from).isEmpty()
                && Operand.allOf(from).stream().noneMatch(old -> old.revision().equals(operand.revision()));
    }

    private static boolean wasInPlace(Observation observed, Journal journal, ResolvedTarget from) {
        var bindings = from.cards().stream()
                .filter(observed.host()::has)
                .map(ResolvedTarget.Card::functions)
                .flatMap(Collection::stream)
                .toList();
        return bindings.stream()
                .allMatch(wanted -> journal.before().stream()
                        .filter(found -> found.address().equals(wanted.address()))
                        .findFirst()
                        .map(found -> Objects.equals(found.driver(), wanted.driver()))
                        .orElseGet(() -> isBound(observed, wanted)));
    }

    private static boolean isBound(Observation observed, DriverBinding binding) {
        return observed.host()
                .find(binding)
                .filter(function -> function.isOn(binding.driver()))
                .isPresent();
    }

    /** An add-on that has yet to stop would carry on with what it found before the pause. */
    Optional<StatusReason> slowPods() {
        var paused = LabelPause.ours(observed.node().labels());
        return Blockers.slowPods(
                observed,
                pod -> journal.progress().resumedAt() == null
                        && awaited.stream()
                                .anyMatch(operand -> pod.runs(operand.kind())
                                        && paused.containsKey(operand.kind().deployLabel())));
    }

    /** Empty once the pause has ended. */
    Optional<Decision> resume() {
        var addOns = Housekeeping.undeployedAddOns(observed, target);
        var progress = journal.progress();
        if (progress.resumedAt() != null && addOns.isEmpty()) {
            return Optional.empty();
        }
        var soonest = observed.now().plus(TO_START);
        var resumed = progress.resumed(observed.now())
                .until(soonest.isAfter(progress.deadline()) ? soonest : progress.deadline());
        var restore = LabelPause.restore(journal.labels(), observed.node().labels())
                .annotate(WellKnownKeys.JOURNAL, journal.with(resumed).write());
        return Optional.of(Housekeeping.deploy(
                observed,
                addOns,
                Housekeeping.withoutSpareLabels(observed, target, restore),
                change -> new Decision.Patch(change, "end the pause, and wait for the GPUs to be offered")));
    }

    /** In the order in which the operands start. */
    List<Wait> waits() {
        var service = observed.service(target);
        return awaited.stream()
                .map(operand -> service.shortfallOf(
                                operand.kind(), observed.node().gpuResources())
                        .map(finding -> new Wait(operand, finding)))
                .flatMap(Optional::stream)
                .toList();
    }

    /** Whether a plugin has missed a card that came back after it had started. */
    boolean needsARestart() {
        var lately = observed.now().minus(TO_ADVERTISE);
        return observed.service(target).isShortSince(lately, observed.node().gpuResources());
    }
}
