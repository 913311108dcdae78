package dev.gpunode.core.agent;
import java.util.Collection;

import dev.gpunode.core.plan.Service;
import dev.gpunode.api.Finding;
import dev.gpunode.api.Names;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.api.node.AppliedTarget;
import dev.gpunode.api.node.Binding;
import dev.gpunode.core.operand.Operand;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The last stage of a change, and of its rollback: the pause ends, and the journal stays open until the GPUs are offered.
 *
 * @param awaited the operands that have to come up; with none, the transition ends with its last step
 */
record Offering(Facts facts, Journal journal, AppliedTarget target, List<Operand> awaited) {

    /** What the operands are given, even if earlier waits have used up the transition's time. */
    private static final Duration TO_START = Duration.ofMinutes(2);

    private static final Duration TO_ADVERTISE = Duration.ofMinutes(1);

    /** An operand that has yet to do its part, and why. */
    record Wait(Operand operand, Finding finding) {}

    /** A put-back waits for nothing, as it has nothing to go back to. Nor does a rollback to a host that served no GPU. */
    static Offering of(Facts facts, Journal journal) {
        boolean back = journal.progress().rollingBack();
        var target = back ? journal.from() : journal.to();
        if (target == null || journal.putsBack() || (back && !wasInPlace(facts, journal, target))) {
            return new Offering(facts, journal, journal.to(), List.of());
        }
        var awaited = facts.service(target).operandsToAwait().stream().filter(operand -> Service.isPlugin(operand.kind())
                        || (back
                                ? !operand.kind().isAddOn()
                                : operand.kind().isAddOn() && isNew(operand, journal.from()))).toList();
        return new Offering(facts, journal, target, awaited);
    }

    /** A node's first set-up is not undone for an add-on that offers no GPU: the node would be left with none. */
    private static boolean isNew(Operand operand, @Nullable AppliedTarget from) {
        return !Operand.allOf(from).isEmpty()
                && Operand.allOf(from).stream().noneMatch(old -> old.revision().equals(operand.revision()));
    }

    private static boolean wasInPlace(Facts facts, Journal journal, AppliedTarget from) {
        var bindings = from.cards().stream().filter(facts.host()::has).map(AppliedTarget.Card::functions).flatMap(Collection::stream).toList();
        return bindings.stream().allMatch(wanted -> journal.before().stream().filter(found -> found.address().equals(wanted.address())).findFirst()
                        .map(found -> Objects.equals(found.driver(), wanted.driver()))
                        .orElseGet(() -> isBound(facts, wanted)));
    }

    private static boolean isBound(Facts facts, Binding binding) {
        return facts.host()
                .find(binding)
                .filter(function -> function.isOn(binding.driver()))
                .isPresent();
    }

    /** An add-on that has yet to stop would carry on with what it found before the pause. */
    Optional<Finding> slowPods() {
        var paused = LabelPause.ours(facts.node().labels());
        return Obstacles.slowPods(
                facts,
                pod -> journal.progress().resumedAt() == null
                        && awaited.stream().anyMatch(operand -> pod.runs(operand.kind())
                                        && paused.containsKey(operand.kind().deployLabel())));
    }

    /** Empty once the pause has ended. */
    Optional<Decision> resume() {
        var addOns = Housekeeping.undeployedAddOns(facts, target);
        var progress = journal.progress();
        if (progress.resumedAt() != null && addOns.isEmpty()) {
            return Optional.empty();
        }
        var soonest = facts.now().plus(TO_START);
        var resumed = progress.resumed(facts.now())
                .until(soonest.isAfter(progress.deadline()) ? soonest : progress.deadline());
        var restore = LabelPause.restore(journal.labels(), facts.node().labels())
                .annotate(Names.JOURNAL, journal.with(resumed).write());
        return Optional.of(Housekeeping.deploy(
                facts,
                addOns,
                Housekeeping.withoutSpareLabels(facts, target, restore),
                change -> new Decision.Patch(change, "end the pause, and wait for the GPUs to be offered")));
    }

    /** In the order in which the operands start. */
    List<Wait> waits() {
        var service = facts.service(target);
        return awaited.stream().map(operand -> service.shortfallOf(operand.kind(), facts.node().gpuResources())
                        .map(finding -> new Wait(operand, finding))).flatMap(Optional::stream).toList();
    }

    /** Whether a plugin has missed a card that came back after it had started. */
    boolean needsARestart() {
        var lately = facts.now().minus(TO_ADVERTISE);
        return facts.service(target).isShortSince(lately, facts.node().gpuResources());
    }
}
