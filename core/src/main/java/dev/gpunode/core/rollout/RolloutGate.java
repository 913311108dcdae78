package dev.gpunode.core.rollout;

import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.Rollout;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.policy.ConfigMapDigest;
import dev.gpunode.core.policy.RememberedRollout;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** The rules that stop every disruptive change whatever the budget is: a halt, a hold, a suspension, approval and windows. */
public record RolloutGate(GpuNodePolicy policy, long failedNodes) {
    /** The gate for a decision about one node, which knows the other nodes only from the policy's status. */
    public static RolloutGate asPublished(GpuNodePolicy policy) {
        var status = policy.getStatus();
        int counted = policy.revision().equals(status.revision()) ? status.failedNodes() : 0;
        return new RolloutGate(
                policy, Math.max(counted, RememberedRollout.failuresOf(policy).size()));
    }

    /** Whether the revision is halted, suspended or unapproved, or lacks a ConfigMap. */
    public boolean isClosed() {
        return isHalted()
                || rollout().suspend()
                || isUnapproved()
                || missingConfigMap().isPresent();
    }

    private Optional<StatusReason> missingConfigMap() {
        return ConfigMapDigest.problemOf(policy).filter(problem -> !policy.isResolved() && !policy.leaving());
    }

    /**
     * A revision that has failed on maxFailures nodes reaches no further node.
     *
     * @implNote Rule: halt
     */
    public boolean isHalted() {
        return failedNodes >= rollout().maxFailures();
    }

    /**
     * With manual approval, only the approved revision gets grants.
     *
     * @implNote Rule: approval
     */
    private boolean isUnapproved() {
        return rollout().approval() == Rollout.Approval.MANUAL
                && !policy.revision().equals(rollout().approvedRevision());
    }

    /**
     * If the policy has windows, a transition starts only while one is open. A drain that has begun continues after the window closes.
     *
     * @implNote Rule: windows
     */
    private boolean isWindowOpen(Instant now) {
        return rollout().windows().isEmpty() || rollout().windows().stream().anyMatch(window -> window.isOpen(now));
    }

    public Optional<Instant> nextOpening(Instant now) {
        return rollout().windows().stream()
                .flatMap(window -> window.nextOpening(now).stream())
                .min(Instant::compareTo);
    }

    /** Why the policy's revision may not disrupt the node. Windows are not considered. */
    public Optional<StatusReason> closedTo(NodeView node) {
        return closures(node).stream().findFirst();
    }

    /** Why the node's request may not disrupt it. This also revokes a grant until the agent opens its journal. */
    public Optional<StatusReason> closedTo(ManagedNode managed) {
        return applyingTo(managed, closures(managed.node())).findFirst();
    }

    /** Everything that keeps the policy's revision from starting on the node now, so that an admin sees it all at once. */
    public List<StatusReason> obstacles(NodeView node, Instant now) {
        var found = closures(node);
        if (!isWindowOpen(now)) {
            var next = nextOpening(now)
                    .map(time -> "The next opens at " + time)
                    .orElse("None will open, because the operator does not know their time zones");
            var cause = "no window of spec.rollout.windows is open. " + next + ". Edit the windows to start sooner.";
            found.add(waits(node, Reason.OUTSIDE_WINDOW, cause).with(Remedy.edit("spec.rollout.windows")));
        }
        return found;
    }

    /** Everything that keeps the node's request from starting now. */
    public List<StatusReason> obstacles(ManagedNode managed, Instant now) {
        return applyingTo(managed, obstacles(managed.node(), now)).toList();
    }

    /** A retry, a reapply or a repair takes the revision to no further node, so a halt or a missing approval may not apply to it. */
    private Stream<StatusReason> applyingTo(ManagedNode managed, List<StatusReason> obstacles) {
        if (managed.requestsMaintenance()) {
            return obstacles.stream()
                    .filter(obstacle ->
                            obstacle.reason() == Reason.SUSPENDED || obstacle.reason() == Reason.OUTSIDE_WINDOW);
        }
        var requested = managed.request().map(DisruptionRequest::revision).orElse(null);
        return requested == null
                ? obstacles.stream()
                : obstacles.stream().filter(obstacle -> switch (obstacle.reason()) {
                    case ROLLOUT_HALTED -> !managed.hasFailed(requested) && !managed.requestsReapply();
                    case AWAITING_APPROVAL ->
                        requested.equals(policy.revision())
                                || (!managed.requestsReapply() && RevisionPinning.hasFailed(managed, policy));
                    case OPERAND_REJECTED -> !managed.requestsReapply();
                    default -> true;
                });
    }

    private List<StatusReason> closures(NodeView node) {
        var found = new ArrayList<StatusReason>();
        if (isHalted()) {
            var cause =
                    "revision %s has failed on as many nodes as spec.rollout.maxFailures allows. Correct the policy, increase that limit, or try again with: kubectl gpunode retry policy/%s"
                            .formatted(policy.revision(), policy.name());
            found.add(waits(node, Reason.ROLLOUT_HALTED, cause).with(Remedy.edit("spec.rollout.maxFailures")));
        }
        missingConfigMap().ifPresent(problem -> found.add(waits(node, problem.reason(), problem.message())));
        if (node.isHeld()) {
            found.add(onHold(node));
        }
        if (node.isRebootedByKured()) {
            found.add(waits(node, Reason.SUSPENDED, "kured is rebooting it. If kured is gone, uncordon the node."));
        }
        if (rollout().suspend()) {
            found.add(waits(node, Reason.SUSPENDED, "the rollout is suspended. Set spec.rollout.suspend: false.")
                    .with(Remedy.set("spec.rollout.suspend", "false")));
        }
        if (isUnapproved()) {
            var patch = "{\"spec\":{\"rollout\":{\"approvedRevision\":\"" + policy.revision() + "\"}}}";
            var cause =
                    "revision %s is not approved. Approve it with: kubectl patch gpunodepolicy %s --type merge -p '%s'"
                            .formatted(policy.revision(), policy.name(), patch);
            found.add(waits(node, Reason.AWAITING_APPROVAL, cause));
        }
        return found;
    }

    /** The reason of a node that has the hold annotation. A hold also applies to a node that has no policy. */
    public static StatusReason onHold(NodeView node) {
        var command = "kubectl annotate node " + node.name() + " " + WellKnownKeys.HOLD + "-";
        return waits(node, Reason.SUSPENDED, "it is on hold. Remove the hold with: " + command);
    }

    private static StatusReason waits(NodeView node, Reason reason, String cause) {
        return StatusReason.of(reason, "Node " + node.name() + " waits because " + cause);
    }

    private Rollout rollout() {
        return policy.getSpec().rollout();
    }
}
