package dev.gpunode.core.agent;

import dev.gpunode.core.cluster.OperandPod;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.journal.Progress.Setback;
import dev.gpunode.core.operand.Operand;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;

/** Says when a transition should stop waiting for an operand's pod. */
record OperandStartFailures(Observation observed, Journal journal) {

    private static final int CRASHES = 3;

    /** How long a pull may keep failing. */
    private static final Duration TO_PULL = Duration.ofMinutes(3);

    /** How long a pod that shows no error is waited for, once the policy has moved on. */
    private static final Duration TO_APPEAR = Duration.ofSeconds(30);

    private static final Set<String> ON_ITS_WAY = Set.of("ContainerCreating", "PodInitializing");

    /** @param cause completes a sentence that begins with "it" */
    record Stop(String cause, Setback setback) {}

    /** A pod from before the transition has troubles of its own, and its restarts may be long past. */
    Optional<Stop> crashing(Operand operand) {
        var opened = journal.openedAt().truncatedTo(ChronoUnit.SECONDS);
        boolean isNew = !journal.progress().rollingBack()
                && Operand.allOf(journal.from()).stream()
                        .noneMatch(old -> old.revision().equals(operand.revision()));
        return podOf(operand)
                // The kubelet counts a reboot as an exit too.
                .filter(pod -> pod.restarts() >= CRASHES + journal.progress().reboots() && !pod.ready())
                .filter(pod -> isNew || !pod.createdAt().isBefore(opened))
                .map(pod -> new Stop(
                        "could not start " + operand.image() + ": its container exited " + pod.restarts() + " times",
                        Setback.LASTING));
    }

    /** A first set-up has taken nothing from anyone, so it leaves an admin all its time to mend the pull. */
    Optional<Stop> notPulled(Operand operand) {
        return podOf(operand)
                .filter(pod -> journal.from() != null || journal.grant() != null)
                .filter(pod -> observed.now().isAfter(pod.createdAt().plus(TO_PULL)))
                .map(OperandPod::waiting)
                .filter(why -> why.contains("Image"))
                .map(why -> new Stop("could not start " + operand.image() + ": " + why, Setback.TEMPORARY));
    }

    /**
     * The one look at the spec while a journal is open. It can only end a wait, and never changes the journal's target. A
     * container that runs may be building a driver, so only a policy that was reverted cuts it short.
     */
    Optional<Stop> unwanted(Operand operand) {
        var wanted = observed.spec().revision();
        boolean reverted = journal.from() != null && journal.from().revision().equals(wanted);
        if (wanted == null
                || wanted.equals(journal.to().revision())
                || (reverted && journal.progress().rollingBack())) {
            return Optional.empty();
        }
        var lately = observed.now().minus(TO_APPEAR);
        boolean stuck = podOf(operand)
                .map(pod -> !pod.ready()
                        && ((pod.waiting() != null && !ON_ITS_WAY.contains(pod.waiting()))
                                || ((reverted || pod.waiting() != null)
                                        && pod.createdAt().isBefore(lately))))
                .orElseGet(() -> Objects.requireNonNullElse(journal.progress().resumedAt(), journal.openedAt())
                        .isBefore(lately));
        return stuck
                ? Optional.of(new Stop(
                        "was waiting for " + operand.image() + " to start when the policy moved to revision " + wanted,
                        Setback.WITHDRAWN))
                : Optional.empty();
    }

    private Optional<OperandPod> podOf(Operand operand) {
        return observed.cluster().podOf(operand).map(PodView::operand);
    }
}
