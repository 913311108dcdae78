package dev.gpunode.core.agent;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.health.HealthState;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.journal.Cause;
import dev.gpunode.core.journal.Journal;
import java.time.Duration;
import java.util.List;
import java.util.Optional;

/**
 * Reboots the host under an open journal. The journal names the boot that must end. The request is repeated while the host is in that
 * boot and never afterwards, so the host reboots exactly once, whenever the agent is killed.
 */
record RebootStep(OpenTransition transition) {
    private static final Duration RETRY_INTERVAL = Duration.ofSeconds(30);

    static DisruptionRequest request(Observation observed, ResolvedTarget target, Purpose purpose) {
        return new DisruptionRequest(
                target.revision(), PciFunction.addresses(observed.host().gpus()), List.of(), null, purpose, null);
    }

    /** Returns empty unless the journal has a reboot that has yet to happen. */
    Optional<Decision> next() {
        if (!isPending(journal(), observed().bootId())
                || observed().checkpoint().hasEnded(journal())) {
            return Optional.empty();
        }
        var obstacle = obstacle();
        if (obstacle.isPresent()) {
            // Only a new grant can drain the node again.
            boolean givesUp = journal().keepsTarget()
                    && !journal().acting()
                    && transition.hasLasted(journal().openedAt());
            return Optional.of(
                    givesUp ? transition.finalizer().abandoned(obstacle.get()) : waitOrGiveUp(obstacle.get()));
        }
        return Optional.of(journal().acting() ? send() : transition.markActing(List.of()));
    }

    /**
     * Another boot ID proves the reboot, whoever has caused it.
     *
     * @implNote Rule: reboot-once
     */
    private static boolean isPending(Journal journal, String bootId) {
        return bootId.equals(journal.rebootFrom());
    }

    /** Asks for the reboot, and repeats the request. */
    private Decision send() {
        var last = observed().writes().reboot();
        if (last == null || !transition.covers(last.at())) {
            return new Decision.Reboot();
        }
        if (isRetryDue(last)) {
            return new Decision.Reboot();
        }
        if (last.error() != null) {
            var message =
                    Cause.endSentence("The agent could not reboot " + observed().where() + ": " + last.error());
            return waitOrGiveUp(StatusReason.of(Reason.REBOOT_REQUIRED, message + " Reboot the node yourself."));
        }
        var message =
                "The host of %s has accepted a request to reboot, but has not rebooted. Reboot it yourself, and the transition continues automatically.";
        return transition.reportIf(
                transition.isOverdue(),
                StatusReason.of(
                        Reason.REBOOT_REQUIRED, message.formatted(observed().where())));
    }

    /** A change cannot end without its reboot, so a refused request is repeated a few more times after the deadline. */
    private boolean isRetryDue(Writes.Result last) {
        if (!transition.isOverdue()) {
            return observed().now().isAfter(last.at().plus(RETRY_INTERVAL));
        }
        var end =
                transition.progress().deadline().plus(HealthState.RETRY_DELAY.multipliedBy(HealthState.MAX_TRIES - 1));
        return !journal().keepsTarget()
                && last.error() != null
                && last.at().isBefore(end)
                && observed().now().isAfter(last.at().plus(HealthState.RETRY_DELAY));
    }

    /**
     * Gives up at the deadline, with two exceptions. A change that needs the reboot can neither go on nor roll back
     * without it. And a reboot that the host has accepted may still come.
     */
    private Decision waitOrGiveUp(StatusReason blocker) {
        var last = observed().writes().reboot();
        boolean mayStillCome = last != null && last.error() == null && transition.covers(last.at());
        return journal().keepsTarget() && transition.isOverdue() && !mayStillCome
                ? transition.finalizer().maintenanceFailed(blocker.message())
                : transition.report(List.of(blocker));
    }

    private Optional<StatusReason> obstacle() {
        if (observed().node().taintedBy().isEmpty()) {
            var message = "The reboot of %s waits until the operator has tainted the node again.";
            return Optional.of(StatusReason.of(
                    Reason.TRANSITIONING, message.formatted(observed().where())));
        }
        var pods = observed().pods().stream()
                .filter(pod -> pod.leavesForReboot() && !pod.returnsAfterEviction())
                .toList();
        var message = "Pod %s has started on %s since it was drained, so the node is not rebooted. Move the pod.";
        return pods.isEmpty()
                ? Optional.empty()
                : Optional.of(StatusReason.of(
                        Reason.DRAIN_BLOCKED,
                        message.formatted(Messages.some(pods), observed().where())));
    }

    /**
     * Asks for the whole node if a transition can continue only after a reboot, and the policy or an admin allows one. A transition
     * gets one such reboot at most.
     */
    Decision ifNeededBy(Decision decision) {
        if (journal().rebootFrom() != null
                || observed().checkpoint().hasEnded(journal())
                || !(decision instanceof Decision.Report stuck)
                || !stuck.report().hasBlocker(Reason.REBOOT_REQUIRED)) {
            return decision;
        }
        boolean requested = observed().node().rebootRequest().isPresent();
        if (!requested && !observed().spec().healthSettings().reboots()) {
            return decision;
        }
        var request =
                request(observed(), journal().to(), requested ? Purpose.REBOOT_ON_REQUEST : Purpose.REBOOT_FOR_CHANGE);
        var grant = observed().spec().grant();
        if (grant == null || !isDrainedFor(grant, request) || obstacle().isPresent()) {
            return decision.mapReport(report -> report.withRequest(request, null));
        }
        var renewed = journal().with(transition.progress().withDeadline(transition.newDeadline()));
        return OpenTransition.update(
                renewed.withReboot(grant.id(), observed().bootId()), "add a reboot to the journal");
    }

    /**
     * A reboot needs a grant for which the whole node has been drained.
     *
     * @implNote Rule: reboot-needs-grant
     */
    private boolean isDrainedFor(Grant grant, DisruptionRequest request) {
        return grant.cleared() && grant.covers(request) && observed().node().isTaintedBy(grant);
    }

    private Journal journal() {
        return transition.journal();
    }

    private Observation observed() {
        return transition.observed();
    }
}
