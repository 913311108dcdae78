package dev.gpunode.core.node;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.Deferral;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.GpuNodeStatus;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.Source;
import dev.gpunode.core.cluster.DeviceTaints;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.Phase;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.operand.SharingConfig;
import dev.gpunode.core.rollout.PolicyLoss;
import dev.gpunode.core.rollout.RevisionPinning;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/**
 * The operator's half of a transition. It decides the next action for one node from stored state alone, so a new leader needs no
 * recovery code. The operator carries out the action and asks again, until the answer is {@link NodeAction.RequeueAfter}.
 *
 * <p>The operator assigns a revision, and the agent requests a grant, which the policy's reconciler issues. The operator then taints
 * and drains the node and clears the grant. The agent changes the host under a journal. When the journal is closed, the operator
 * releases the node.
 */
public record NodeStateMachine(NodeState state) {
    /** How long a ready agent has to acknowledge a new revision before the status reports the wait. */
    public static final Duration AGENT_ACK_TIMEOUT = Duration.ofSeconds(2);

    public NodeAction decide() {
        if (!managed().needsAgent()) {
            return GpuLabels.update(managed())
                    .or(() -> NodeHealth.remove(node(), state.now()))
                    .orElseGet(this::removeAgent);
        }
        var cleanUp = StateLabels.removeIfPolicyLeaves(managed());
        return cleanUp.or(this::assign).or(this::labelForAgent).orElseGet(this::advance);
    }

    private NodeAction advance() {
        var status = new GpuNodeStatusBuilder(state).status();
        // The scheduler reads these conditions, so they must be stored before a grant frees its slot.
        if (!availability(status).equals(availability(managed().status()))) {
            return new NodeAction.WriteStatus(status);
        }
        var health = new NodeHealth(state);
        // A faulty GPU is quarantined before the taint of a transition goes.
        return health.update(status)
                .or(this::transitionStep)
                .or(health::removeOldRebootRequest)
                .or(this::removeStaleResource)
                .or(new StrandedClaimCheck(state)::delete)
                .or(() -> removeStartupTaint(status))
                .or(() -> EvictionLog.removeIfObsolete(managed()))
                .or(() -> StateLabels.update(managed(), readyReason(status)))
                .or(() -> awaitAcknowledgement(status))
                .or(() -> statusChanged(status)
                        ? Optional.of(new NodeAction.WriteStatus(status))
                        : GpuLabels.update(managed()))
                .orElseGet(() -> requeue(status));
    }

    /**
     * The scheduler of Kubernetes 1.34 serves an extended resource through DRA only on a node that does not list it. The kubelet sets the
     * device plugin's resource to zero when it forgets that plugin, and does not add it again.
     */
    private Optional<NodeAction> removeStaleResource() {
        boolean isStale = node().labels().containsKey(OperandKind.DRA_DRIVER.revisionLabel())
                && Objects.equals(node().gpuCapacity().get(SharingConfig.GPU), 0L);
        return isStale ? Optional.of(new NodeAction.RemoveResource(SharingConfig.GPU)) : Optional.empty();
    }

    private Optional<NodeAction> transitionStep() {
        return switch (managed().phase()) {
            // A node without a grant has no taint. If an admin removed the taint, its annotations are still there.
            case IDLE, REQUESTED -> Taints.remove(node());
            case DRAINING ->
                releaseIfRevoked().or(() -> DrainSteps.of(state, grant()).next());
            case DRAINED -> releaseIfRevoked();
            case PAUSING, ACTING, ROLLING_BACK, RESTORING -> guardJournal();
            case RELEASING -> release();
        };
    }

    /** While a journal is open, the agent is in charge. The operator only keeps the taint, or closes the journal of a lost agent. */
    private Optional<NodeAction> guardJournal() {
        var journal = node().journal().readable().orElse(null);
        if (journal != null
                && operatorMayClose(journal)
                && new AgentLiveness(state).isLost()
                && state.now().isAfter(journal.progress().deadline())) {
            var restore = LabelPause.restore(journal.labels(), node().labels());
            return Optional.of(new NodeAction.PatchNode(restore, "restore the labels of a lost agent"));
        }
        return RebootDrain.of(state)
                .flatMap(RebootDrain::next)
                .or(() -> Taints.set(node(), taintDuringJournal(node())));
    }

    private Optional<NodeAction> release() {
        return Optional.of(new Release(Release.Cause.TRANSITION_ENDED, null).next(managed()));
    }

    private Optional<NodeAction> releaseIfRevoked() {
        return Release.ifRevoked(state, grant()).map(release -> release.next(managed()));
    }

    /**
     * Only the agent closes a journal under which the host may have been changed.
     *
     * @implNote Rule: agent-closes-acting-journal
     */
    private static boolean operatorMayClose(Journal journal) {
        return !journal.acting();
    }

    /**
     * The taint stays while there is a journal, even an unreadable one. A Node that was created again gets its taint back.
     *
     * @implNote Rule: taint-outlasts-journal
     */
    private static Optional<String> taintDuringJournal(NodeView node) {
        return node.taintedBy()
                .or(() -> node.journal()
                        .readable()
                        .map(journal -> isFirstSetUpOfDra(journal) ? journal.id() : journal.grant()));
    }

    /**
     * Such a setup has no grant, but it is tainted. Otherwise users' pods would take the devices before the claim check, and keep a failed
     * setup from being rolled back. Another operator's pods may not tolerate the taint, and the check does not run with them.
     */
    private static boolean isFirstSetUpOfDra(Journal journal) {
        var stack = journal.to().stack();
        return journal.grant() == null
                && journal.from() == null
                && journal.to().usesDra()
                && stack != null
                && stack.driver() != Source.EXTERNAL
                && stack.toolkit() != Source.EXTERNAL;
    }

    /** Brings the GpuNode's spec in line with the node's policy. */
    private Optional<NodeAction> assign() {
        var gpuNode = managed().gpuNode();
        var spec = managed().skew().isPresent() ? managed().spec() : desiredSpec();
        boolean upToDate =
                gpuNode != null && spec.equals(gpuNode.getSpec()) && gpuNode.hasOwnerReferenceFor(node().uid());
        return upToDate ? Optional.empty() : Optional.of(new NodeAction.WriteSpec(spec));
    }

    private GpuNodeSpec desiredSpec() {
        var policy = managed().policy().map(GpuNodePolicy::name).orElse(null);
        var assignment = RevisionPinning.assignment(managed(), state.lastGood()).orElse(null);
        boolean sameRevision =
                Objects.equals(managed().spec().revision(), assignment == null ? null : assignment.revision());
        var kept = Optional.ofNullable(managed().spec().deferral()).filter(old -> sameRevision && stillApplies(old));
        var deferral = new PolicyLoss(managed(), state.now()).deferral().or(() -> kept);
        return new GpuNodeSpec(policy, assignment, managed().spec().grant(), deferral.orElse(null), null, null)
                .withHealth(new NodeHealth(state).settings());
    }

    /** A deferral ends with the request. The back-off after a failed drain also ends when the pods are gone. */
    private boolean stillApplies(Deferral deferral) {
        if (deferral.followsLoss() || managed().request().isEmpty()) {
            return false;
        }
        boolean followsDrain = deferral.notBefore() != null && deferral.cause().reason() != Reason.WAITING_FOR_AGENT;
        return !(followsDrain && state.drain().isDone() && !state.drain().reboots());
    }

    private Optional<NodeAction> labelForAgent() {
        if (node().labels().containsKey(WellKnownKeys.AGENT_LABEL)) {
            return Optional.empty();
        }
        var change = NodeChange.NONE.label(WellKnownKeys.AGENT_LABEL, "true");
        return Optional.of(new NodeAction.PatchNode(change, "add the agent's label"));
    }

    private NodeAction removeAgent() {
        if ("true".equals(node().labels().get(WellKnownKeys.AGENT_LABEL))) {
            var change = NodeChange.NONE.label(WellKnownKeys.AGENT_LABEL, null).annotate(WellKnownKeys.EVICTIONS, null);
            return new NodeAction.PatchNode(change, "remove the agent's label");
        }
        return managed().gpuNode() == null
                ? new NodeAction.RequeueAfter(
                        DeviceTaints.nextRetry(node(), state.now()).orElse(null))
                : new NodeAction.DeleteGpuNode();
    }

    private Optional<NodeAction> removeStartupTaint(GpuNodeStatus status) {
        var assignment = managed().spec().assignment();
        boolean ready = state.agentReady() && readyReason(status) == Reason.CONVERGED;
        if (assignment == null || assignment.restores() || !ready) {
            return Optional.empty();
        }
        return Taints.removeStartupTaint(node(), assignment.software().startupTaint());
    }

    /** A ready agent answers at once, so reporting the wait for it would only cost a write. */
    private Optional<NodeAction> awaitAcknowledgement(GpuNodeStatus status) {
        if (state.assignedAt() == null || !state.agentReady() || readyReason(status) != Reason.WAITING_FOR_AGENT) {
            return Optional.empty();
        }
        var until = state.assignedAt().plus(AGENT_ACK_TIMEOUT);
        return state.now().isBefore(until) ? Optional.of(new NodeAction.RequeueAfter(until)) : Optional.empty();
    }

    /** Waits for the next deadline that no event announces. */
    private NodeAction requeue(GpuNodeStatus status) {
        var times = new ArrayList<Instant>();
        phaseDueAt(status).ifPresent(times::add);
        new AgentLiveness(state).lostAt().ifPresent(times::add);
        new StrandedClaimCheck(state).deadlines().forEach(times::add);
        DeviceTaints.nextRetry(node(), state.now()).ifPresent(times::add);
        new PolicyLoss(managed(), state.now()).endsAt().ifPresent(times::add);
        RebootDrain.of(state).ifPresent(drain -> times.addAll(drain.deadlines()));
        if (managed().phase() == Phase.DRAINING) {
            times.addAll(DrainSteps.of(state, grant()).deadlines());
        } else if (managed().phase() == Phase.DRAINED) {
            times.add(grant().drainDeadline());
        }
        var next = times.stream().filter(time -> !time.isBefore(state.now())).min(Instant::compareTo);
        return new NodeAction.RequeueAfter(next.orElse(null));
    }

    /** Each stage of a grant is a new generation. That alone needs no write, because readers take an old one for a transition. */
    private boolean statusChanged(GpuNodeStatus status) {
        var published = managed().status();
        return Set.of(Reason.TRANSITIONING, Reason.REPAIRING, Reason.REBOOTING).contains(readyReason(status))
                ? !texts(status).equals(texts(published))
                        || phaseDueAt(status)
                                .filter(due -> !state.now().isBefore(due))
                                .isPresent()
                : !status.equals(published);
    }

    /** Present if the published phase is out of date. */
    private Optional<Instant> phaseDueAt(GpuNodeStatus status) {
        return Objects.equals(status.phase(), managed().status().phase())
                ? Optional.empty()
                : Optional.of(PhaseDisplay.dueAt(managed()));
    }

    private static Reason readyReason(GpuNodeStatus status) {
        var ready = Condition.find(status.conditions(), Condition.READY).orElseThrow();
        return Reason.of(ready.reason());
    }

    private static List<List<String>> texts(GpuNodeStatus status) {
        return status.conditions().stream()
                .map(c -> List.of(c.type(), c.status(), c.reason(), c.message()))
                .toList();
    }

    private static List<Optional<String>> availability(GpuNodeStatus status) {
        return Stream.of(Condition.AGENT_READY, Condition.DEVICES_ADVERTISED)
                .map(type -> Condition.find(status.conditions(), type).map(Condition::reason))
                .toList();
    }

    /** Only for the phases that have a grant. */
    private Grant grant() {
        return Objects.requireNonNull(managed().spec().grant());
    }

    private ManagedNode managed() {
        return state.member();
    }

    private NodeView node() {
        return state.node();
    }
}
