package dev.gpunode.core.agent;

import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.OperandPod;
import dev.gpunode.core.journal.Cause;
import dev.gpunode.core.journal.FailureKind;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.NodeReadiness;
import dev.gpunode.core.plan.Validation;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Optional;

/** Proves that a pod can use a GPU through a real ResourceClaim, after the DRA driver has published its devices. */
record ClaimCheck(OpenTransition transition) {
    /** The image is on the node already, so this is the time for the scheduler and the DRA driver. */
    private static final Duration TIMEOUT = Duration.ofMinutes(3);

    private static final String LEAD = "The node failed validation: a container with a ResourceClaim ";

    /** Returns empty when the check has passed, or is not needed. */
    Optional<Decision> decide(ResolvedTarget target) {
        var observed = transition.observed();
        var cluster = observed.cluster();
        var check = Operand.find(Operand.allOf(target), OperandKind.CLAIM_CHECK).orElse(null);
        if (check == null || !cluster.allows(check.kind()) || !cluster.allows(OperandKind.DRA_DRIVER)) {
            return Optional.empty();
        }
        if (!hasFreeDevice() && !hasFailedOnce(check)) {
            return awaitStoppedPods();
        }
        if (!check.revision().equals(cluster.revisionOf(check.kind()))
                || !cluster.labels().containsKey(check.kind().deployLabel())) {
            return Optional.of(deploy(check));
        }
        var result = Validation.of(check, List.of(), observed.host(), cluster);
        if (result.hasPassed()) {
            return Optional.empty();
        }
        var failure =
                result.failure().map(text -> Cause.of(FailureKind.VALIDATION_FAILED, Cause.endSentence(LEAD + text)));
        var wait = NodeReadiness.notReady(check, cluster, observed.where());
        if (failure.isEmpty() && hasTimedOut(check)) {
            failure = Optional.of(Cause.of(FailureKind.VALIDATION_TIMED_OUT, LEAD + "did not start in time.")
                    .whileWaitingFor(wait));
        }
        var resumedAt = Objects.requireNonNull(transition.progress().resumedAt());
        return Optional.of(failure.map(transition::fail)
                .orElseGet(() -> transition.reportIf(transition.hasLasted(resumedAt), wait)));
    }

    /** A pod that stopped while the DRA driver was away gives up its device as soon as that driver is back. */
    private Optional<Decision> awaitStoppedPods() {
        var observed = transition.observed();
        boolean releasing =
                observed.pods().stream().anyMatch(pod -> pod.mayClaimGpu() && pod.hasStopped(observed.now()));
        return releasing && !transition.isOverdue() ? Optional.of(transition.report(List.of())) : Optional.empty();
    }

    /** Such a check has its device already. It runs to its result, even if other pods take the remaining ones. */
    private boolean hasFailedOnce(Operand check) {
        return transition
                .podOf(check)
                .map(OperandPod::check)
                .filter(result -> result.exitCode() != 0)
                .isPresent();
    }

    private boolean hasTimedOut(Operand check) {
        var deadline = transition.podOf(check).map(pod -> pod.createdAt().plus(TIMEOUT));
        return transition.isOverdue()
                || deadline.filter(transition.observed().now()::isAfter).isPresent();
    }

    /** The check gets its whole time, even if the DRA driver has used up that of the transition. */
    private Decision deploy(Operand check) {
        var progress = transition.progress();
        var deadline = transition.observed().now().plus(TIMEOUT);
        var base = deadline.isAfter(progress.deadline())
                ? OperandLabels.store(transition.journal().with(progress.withDeadline(deadline)))
                : NodeChange.NONE;
        return new OperandLabels(transition.observed())
                .deploy(List.of(check), base, change -> new Decision.Patch(change, "check a ResourceClaim"));
    }

    /**
     * Whether a device is left for the check, which never takes one from a user's pod. A claim that cannot be read may
     * hold any device. A GPU that has a fault will do, because the validator has just seen it.
     */
    private boolean hasFreeDevice() {
        var observed = transition.observed();

        var users = observed.pods().stream()
                .filter(pod -> pod.mayClaimGpu() && !pod.runs(OperandKind.CLAIM_CHECK))
                .toList();
        if (users.stream().anyMatch(pod -> pod.requests().claimedDevices().isEmpty())) {
            return false;
        }
        var taken = users.stream()
                .flatMap(pod -> pod.requests().claimedDevices().stream())
                .toList();

        return observed.node().dra().devices().stream().anyMatch(device -> !taken.contains(device.name()));
    }
}
