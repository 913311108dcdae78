package dev.gpunode.core.node;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.Deferral;
import dev.gpunode.api.node.Grant;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.rollout.RolloutGate;
import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The step that takes a node's taint and grant away. It runs only on a Node without a journal. The patch is conditional on that version
 * of the Node, so the taint cannot be removed while the agent opens a journal.
 *
 * @param deferral why and how long the node must wait for its next grant
 */
record Release(Cause cause, @Nullable Deferral deferral) {
    /** How long the agent of a drained node has to open its journal. A healthy agent needs a second. */
    static final Duration JOURNAL_TIMEOUT = Duration.ofMinutes(5);

    private static final Duration BACK_OFF = Duration.ofMinutes(10);

    enum Cause {
        TRANSITION_ENDED,
        /** The node no longer has the policy that the grant was issued for. */
        POLICY_CHANGED,
        /** The policy or the GpuNode has a field that this release does not know. */
        UNKNOWN_SPEC_FIELD,
        /** The agent no longer requests a change, or requests one that the grant does not cover. */
        REQUEST_CHANGED,
        /** The rollout is halted, suspended or unapproved, or the node is on hold. */
        GATE_CLOSED,
        /** The agent cannot begin, so no more pods are evicted for it. */
        HOST_UNREADABLE,
        /** The agent is lost, or it is not ready when the node is about to be tainted. */
        AGENT_UNAVAILABLE,
        /** The node is drained, and its agent has not opened a journal in time. */
        AGENT_DID_NOT_BEGIN,
        /** Someone removed the taint of a drained node, so it may have pods again. */
        TAINT_REMOVED,
        DRAIN_BLOCKED,
        DRAIN_TIMED_OUT,
        /** The node waits for a pod, and another node can use its slot now. */
        SLOT_YIELDED,
        /** The node waited for a pod for so long that its change would start outside a window. */
        WINDOW_CLOSED
    }

    /** Present if a grant that the agent has not used yet is no longer valid. {@link DrainSteps} adds the causes of a drain. */
    static Optional<Release> ifRevoked(NodeState state, Grant grant) {
        var cause = revocation(state, grant);
        if (cause != Cause.AGENT_DID_NOT_BEGIN) {
            return Optional.ofNullable(cause).map(found -> new Release(found, null));
        }
        var message =
                "Node %s was drained, but its agent did not begin within %d minutes. The node was released, and will be tried again later. Read the agent's log."
                        .formatted(state.node().name(), JOURNAL_TIMEOUT.toMinutes());
        var reason = StatusReason.of(Reason.WAITING_FOR_AGENT, message);
        return Optional.of(new Release(cause, new Deferral(reason, state.now().plus(BACK_OFF))));
    }

    /** The taint is removed first, because the grant holds the slot of the budget. */
    NodeAction next(ManagedNode managed) {
        var spec = managed.spec();
        var released = deferral == null ? spec.withGrant(null) : spec.withDeferralInsteadOfGrant(deferral);
        return Taints.remove(managed.node(), "release the node (" + cause + ")")
                .orElse(new NodeAction.WriteSpec(released));
    }

    private static @Nullable Cause revocation(NodeState state, Grant grant) {
        var managed = state.member();
        boolean tainted = managed.node().isTaintedBy(grant);
        // Only a grant that was issued to a node without a policy lists the evictable pods.
        boolean withoutPolicy = grant.evictable() != null;
        boolean selected = !managed.selection().winners().isEmpty();
        if (withoutPolicy ? selected : !grant.policy().equals(managed.spec().policy())) {
            return Cause.POLICY_CHANGED;
        }
        if (managed.skew().isPresent()) {
            return Cause.UNKNOWN_SPEC_FIELD;
        }
        if (managed.request().filter(grant::covers).isEmpty()) {
            return Cause.REQUEST_CHANGED;
        }
        var closed = managed.policy()
                .flatMap(policy -> RolloutGate.asPublished(policy).closedTo(managed));
        if (withoutPolicy ? managed.node().isHeld() : closed.isPresent()) {
            return Cause.GATE_CLOSED;
        }
        if (managed.reports(report -> report.hasBlocker(Reason.HOST_UNREADABLE))) {
            return Cause.HOST_UNREADABLE;
        }
        if (new AgentLiveness(state).isLost()) {
            return Cause.AGENT_UNAVAILABLE;
        }
        if (!grant.cleared()) {
            return tainted || state.agentReady() ? null : Cause.AGENT_UNAVAILABLE;
        }
        if (state.now().isAfter(grant.drainDeadline())) {
            return Cause.AGENT_DID_NOT_BEGIN;
        }
        return tainted ? null : Cause.TAINT_REMOVED;
    }
}
