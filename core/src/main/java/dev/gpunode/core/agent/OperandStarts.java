package dev.gpunode.core.agent;

import dev.gpunode.api.Remedy;
import dev.gpunode.core.cluster.OperandPod;
import dev.gpunode.core.journal.Cause;
import dev.gpunode.core.journal.FailureKind;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.NodeReadiness;
import dev.gpunode.core.plan.Validation;
import dev.gpunode.core.plan.step.Step;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;

/** Decides when a transition stops waiting for the pod of an operand. */
record OperandStarts(OpenTransition transition) {
    private static final int MAX_CRASHES = 3;
    private static final Duration PULL_TIMEOUT = Duration.ofMinutes(3);

    /** How long the agent waits for a pod that shows no error, once the policy has moved to another revision. */
    private static final Duration SUPERSEDED_TIMEOUT = Duration.ofSeconds(30);

    /** The kubelet's reasons for a container that is starting normally. */
    private static final Set<String> STARTING = Set.of("ContainerCreating", "PodInitializing");

    /** A validator that never starts counts as failed, because the pods of users would not start either. */
    Decision awaitValidation(Operand validator, Validation validation) {
        var lead = "The node failed validation: a container ";
        var failure = validation.failure().map(result -> Cause.endSentence(lead + result));
        if (failure.isPresent() && validation instanceof Validation.Saw && transition.hasAttemptsLeft()) {
            // The check has exited with success, so the kubelet does not repeat it.
            // The GPU may only have been away at that moment.
            var counted = OperandLabels.store(transition.afterFailure(failure.get()));
            return new Decision.Patch(OperandLabels.retire(List.of(OperandKind.VALIDATOR), counted), "validate again");
        }
        if (failure.isPresent()) {
            return transition.fail(Cause.of(FailureKind.VALIDATION_FAILED, failure.get()));
        }
        var observed = transition.observed();
        var wait = NodeReadiness.notReady(validator, observed.cluster(), observed.where());
        var pod = transition.podOf(validator).orElse(null);
        if (transition.isOverdue() && pod != null && transition.hasLasted(pod.createdAt())) {
            var cause = Cause.of(FailureKind.VALIDATION_TIMED_OUT, lead + "did not start in time.");
            return transition.fail(cause.whileWaitingFor(wait));
        }
        var cause = notPulled(validator).or(() -> superseded(validator));
        return cause.map(transition::fail).orElseGet(() -> transition.waitUntilDeadline(wait));
    }

    /** Looks at every operand that the steps wait for, except the validator. */
    Optional<Cause> failureAmong(List<Step> steps) {
        for (var step : steps) {
            if (step instanceof Step.AwaitReady await && await.operand().kind() != OperandKind.VALIDATOR) {
                var failure = step.equals(steps.get(0)) ? failureOfNext(await.operand()) : failureOf(await.operand());
                if (failure.isPresent()) {
                    return failure;
                }
            }
        }
        return Optional.empty();
    }

    /** Returns why the operand will not start, however long the agent waits. */
    Optional<Cause> failureOf(Operand operand) {
        return crashing(operand).or(() -> notPulled(operand));
    }

    /** The wait for the operand that is next in line also ends when the policy no longer asks for it. */
    Optional<Cause> failureOfNext(Operand operand) {
        return failureOf(operand).or(() -> superseded(operand));
    }

    /** A pod from before the transition does not count, because its restarts may be long past. The kubelet counts a reboot as a restart. */
    private Optional<Cause> crashing(Operand operand) {
        var progress = transition.progress();
        boolean isNew = !progress.rollingBack() && transition.introduces(operand);
        var ours = transition.podOf(operand).filter(pod -> isNew || transition.covers(pod.createdAt()));
        return ours.filter(pod -> pod.restarts() >= MAX_CRASHES + progress.reboots() && !pod.ready())
                .map(pod -> "its container exited " + pod.restarts() + " times")
                .map(why -> notStarted(FailureKind.OPERAND_CRASHED, operand, why));
    }

    /** A first setup has taken no GPU from anyone, so the admin has until the deadline to fix the pull. */
    private Optional<Cause> notPulled(Operand operand) {
        if (transition.journal().from() == null && transition.journal().grant() == null) {
            return Optional.empty();
        }
        var limit = transition.observed().now().minus(PULL_TIMEOUT);
        var old = transition.podOf(operand).filter(pod -> pod.createdAt().isBefore(limit));
        var waiting = old.map(OperandPod::waiting).filter(reason -> reason.contains("Image"));
        return waiting.map(reason -> notStarted(FailureKind.IMAGE_PULL_FAILED, operand, reason));
    }

    private Cause notStarted(FailureKind kind, Operand operand, String detail) {
        var pod = transition.observed().cluster().podOf(operand).orElseThrow();
        var message = "The kubelet could not start %s: %s.".formatted(operand.image(), detail);
        return Cause.of(kind, message, Remedy.inspectPod(pod.namespace(), pod.name()));
    }

    /**
     * The only use of the spec's revision while a journal is open. It can end a wait, but never changes the journal's target. A running
     * container may be building a driver, so it is interrupted only if the policy has gone back to the previous revision.
     */
    private Optional<Cause> superseded(Operand operand) {
        var journal = transition.journal();
        var wanted = transition.observed().spec().revision();
        boolean reverted = journal.from() != null && journal.from().revision().equals(wanted);
        if (wanted == null
                || journal.maintenance() != null
                || wanted.equals(journal.to().revision())
                || (reverted && journal.progress().rollingBack())) {
            return Optional.empty();
        }
        var limit = transition.observed().now().minus(SUPERSEDED_TIMEOUT);
        var since = Objects.requireNonNullElse(journal.progress().resumedAt(), journal.openedAt());
        var pod = transition.podOf(operand);
        boolean stuck = pod.isPresent() ? isStuck(pod.get(), reverted, limit) : since.isBefore(limit);
        var message = "The agent was waiting for %s to start when the policy moved to revision %s."
                .formatted(operand.image(), wanted);
        return stuck ? Optional.of(Cause.of(FailureKind.SUPERSEDED, message)) : Optional.empty();
    }

    private static boolean isStuck(OperandPod pod, boolean reverted, Instant limit) {
        var waiting = pod.waiting();
        boolean failing = waiting != null && !STARTING.contains(waiting);
        boolean slow = (reverted || waiting != null) && pod.createdAt().isBefore(limit);
        return !pod.ready() && (failing || slow);
    }
}
