package dev.gpunode.core.rollout;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.Rollout;
import dev.gpunode.api.policy.RolloutMemory;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.fleet.ManagedNode;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** What an admin, or a failure, has put in the way of every disruptive change, whatever the budget says. */
public record RolloutGate(GpuNodePolicy policy, long failedNodes) {

    /** For one node's decisions, which know of the others only through the policy's status. */
    public static RolloutGate asPublished(GpuNodePolicy policy) {
        boolean current = policy.revision().equals(policy.getStatus().revision());
        return new RolloutGate(
                policy,
                Math.max(
                        current ? policy.getStatus().failedNodes() : 0,
                        RolloutMemory.failuresOf(policy).size()));
    }

    public boolean isHalted() {
        return failedNodes >= rollout().maxFailures();
    }

    /** True while the revision is halted, suspended or unapproved. */
    public boolean isClosed() {
        return isHalted() || rollout().suspend() || isUnapproved();
    }

    private boolean isUnapproved() {
        return rollout().approval() == Rollout.Approval.MANUAL
                && !policy.revision().equals(rollout().approvedRevision());
    }

    /** Why the node may not be disrupted. It also takes back a grant that has not led to a pause yet. */
    public Optional<StatusReason> closedTo(NodeView node) {
        return closures(node).stream().findFirst();
    }

    /** The same for a node that asks for a grant. A retry or a put-back takes the revision to no further node. */
    public Optional<StatusReason> closedTo(ManagedNode member) {
        return closures(member.node()).stream()
                .filter(found -> concerns(member, found))
                .findFirst();
    }

    public List<StatusReason> obstacles(ManagedNode member, Instant now) {
        return obstacles(member.node(), now).stream()
                .filter(found -> concerns(member, found))
                .toList();
    }

    private boolean concerns(ManagedNode member, StatusReason obstacle) {
        return member.request()
                .map(request -> switch (obstacle.reason()) {
                    case ROLLOUT_HALTED -> !member.hasFailed(request.revision()) && !member.requestsReapply();
                    case AWAITING_APPROVAL ->
                        request.revision().equals(policy.revision())
                                || (!member.requestsReapply() && RevisionPinning.hasFailed(member, policy));
                    default -> true;
                })
                .orElse(true);
    }

    /** All that keeps the node from starting now, for an admin who would otherwise meet them one by one. */
    public List<StatusReason> obstacles(NodeView node, Instant now) {
        return Stream.concat(closures(node).stream(), outsideWindows(node, now).stream())
                .toList();
    }

    private List<StatusReason> closures(NodeView node) {
        var found = new ArrayList<StatusReason>();
        var waits = "Node " + node.name() + " waits: ";
        var revision = policy.revision();
        if (isHalted()) {
            found.add(StatusReason.of(
                    Reason.ROLLOUT_HALTED,
                    waits + "revision " + revision
                            + " has failed on as many nodes as spec.rollout.maxFailures allows. Correct the policy,"
                            + " raise that limit, or try again with: kubectl gpunode retry policy/" + policy.name()));
        }
        if (node.isHeld()) {
            found.add(StatusReason.of(
                    Reason.SUSPENDED,
                    waits + "it is on hold. Release it with: kubectl annotate node " + node.name() + " "
                            + WellKnownKeys.HOLD + "-"));
        }
        if (rollout().suspend()) {
            found.add(StatusReason.of(
                    Reason.SUSPENDED, waits + "the rollout is suspended. Set spec.rollout.suspend: false."));
        }
        if (isUnapproved()) {
            found.add(StatusReason.of(
                    Reason.AWAITING_APPROVAL,
                    waits + "revision " + revision + " is not approved. Approve it with: kubectl patch gpunodepolicy "
                            + policy.name() + " --type merge -p '{\"spec\":{\"rollout\":{\"approvedRevision\":\""
                            + revision + "\"}}}'"));
        }
        return found;
    }

    /** Windows govern only the start, so a drain that has begun goes on after one closes. */
    Optional<StatusReason> outsideWindows(NodeView node, Instant now) {
        if (rollout().windows().isEmpty() || rollout().windows().stream().anyMatch(window -> window.isOpen(now))) {
            return Optional.empty();
        }
        var next = nextOpening(now)
                .map(time -> "The next opens at " + time)
                .orElse("None will, as this operator does not know their time zones");
        return Optional.of(StatusReason.of(
                Reason.OUTSIDE_WINDOW,
                "Node " + node.name() + " waits for a window of spec.rollout.windows. " + next
                        + "; edit them to go sooner."));
    }

    public Optional<Instant> nextOpening(Instant now) {
        return rollout().windows().stream()
                .flatMap(window -> window.nextOpening(now).stream())
                .min(Instant::compareTo);
    }

    private Rollout rollout() {
        return policy.getSpec().rollout();
    }
}
