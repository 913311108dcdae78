package dev.gpunode.core.node;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.GpuNodeStatus;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.rollout.RevisionPinning;
import dev.gpunode.core.rollout.RolloutGate;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;

/** The operator's whole decision about one node. It rests on stored state alone, so a new leader simply carries on. */
public record NodeStateMachine(NodeState state) {
    /** How long a ready agent has to answer a new revision before the wait for it is reported. */
    public static final Duration AGENT_ACK_TIMEOUT = Duration.ofSeconds(2);

    public NodeAction decide() {
        var gpuNode = state.member().gpuNode();
        if (!wantsAgent()) {
            return leave();
        }
        var policy = state.member()
                .selection()
                .policy()
                .filter(known -> state.member().skew().isEmpty());
        var unlabel = policy.filter(GpuNodePolicy::leaving)
                .flatMap(leaving -> new StateLabels(node(), leaving.getSpec().target()).remove());
        if (unlabel.isPresent()) {
            return unlabel.get();
        }
        var spec = wantedSpec();
        if (gpuNode == null || !spec.equals(gpuNode.getSpec()) || !gpuNode.hasOwnerReferenceFor(node().uid())) {
            return new NodeAction.WriteSpec(spec);
        }
        if (!node().labels().containsKey(WellKnownKeys.AGENT_LABEL)) {
            return new NodeAction.PatchNode(
                    NodeChange.NONE.label(WellKnownKeys.AGENT_LABEL, "true"), "label it for the agent");
        }
        var status = new GpuNodeStatusBuilder(state, gpuNode).status();
        // These are recorded first, and so before a grant is given back: the granter and the lost-agent rule read them.
        if (!availability(status).equals(availability(gpuNode.getStatus()))) {
            return new NodeAction.WriteStatus(status);
        }
        return (node().hasJournal() ? guardJournal() : serveGrant(spec))
                .or(() -> liftStartupTaint(spec, status))
                .or(() -> EvictionLog.removeIfObsolete(state.member()))
                .or(() -> policy.filter(governing -> !governing.leaving())
                        .flatMap(governing ->
                                new StateLabels(node(), governing.getSpec().target()).follow(status)))
                .or(() -> awaitAnswer(status))
                .orElseGet(() ->
                        statusChanged(status, gpuNode.getStatus()) ? new NodeAction.WriteStatus(status) : rest(spec));
    }

    // SHIM: use ManagedNode.needsAgent
    public boolean wantsAgent() {
        return state.member().needsAgent();
    }

    private NodeAction leave() {
        if ("true".equals(node().labels().get(WellKnownKeys.AGENT_LABEL))) {
            return new NodeAction.PatchNode(
                    NodeChange.NONE.label(WellKnownKeys.AGENT_LABEL, null).annotate(WellKnownKeys.EVICTIONS, null),
                    "remove the agent's label");
        }
        return state.member().gpuNode() == null ? new NodeAction.RequeueAfter(null) : new NodeAction.DeleteGpuNode();
    }

    private GpuNodeSpec wantedSpec() {
        var member = state.member();
        if (member.skew().isPresent()) {
            return member.spec();
        }
        var assignment = RevisionPinning.assignment(member, state.lastGood()).orElse(null);
        var deferral = member.spec().deferral();
        boolean stillWaiting = deferral != null
                && !deferral.followsLoss()
                && Objects.equals(member.spec().revision(), assignment == null ? null : assignment.revision())
                && member.request().isPresent()
                && (deferral.notBefore() == null
                        || deferral.cause().reason() == Reason.WAITING_FOR_AGENT
                        || !new Drain(state).isDone());
        return new GpuNodeSpec(
                member.selection().policy().map(GpuNodePolicy::name).orElse(null),
                assignment,
                member.spec().grant(),
                new PolicyLoss(member, state.now()).deferral().orElse(stillWaiting ? deferral : null));
    }

    private Optional<NodeAction> liftStartupTaint(GpuNodeSpec spec, GpuNodeStatus status) {
        return Optional.ofNullable(spec.assignment())
                .filter(assignment -> !assignment.restores()
                        && state.agentReady()
                        && Condition.find(status.conditions(), Condition.READY)
                                .filter(Condition::isTrue)
                                .isPresent())
                .map(assignment -> assignment.target().software().startupTaint())
                .flatMap(key -> Taints.lift(node(), key));
    }

    /** While a journal is open, readable or not, the taint and the grant stay. */
    private Optional<NodeAction> guardJournal() {
        return node().journal().readable().flatMap(journal -> {
            if (!journal.acting()
                    && new AgentLiveness(state).isLost()
                    && state.now().isAfter(journal.progress().deadline())) {
                return Optional.of(new NodeAction.PatchNode(
                        LabelPause.restore(journal.labels(), node().labels()), "restore the labels of a lost agent"));
            }
            // A Node that was re-created has lost its taint.
            return Optional.ofNullable(journal.grant())
                    .filter(grant -> node().taintedBy().isEmpty())
                    .map(grant -> Taints.add(node(), grant));
        });
    }

    /**
     * Runs only on a Node with no journal, and its patches are conditional on that version, so the taint cannot go while
     * the agent pauses. The taint always goes before the grant, which holds the budget slot.
     */
    private Optional<NodeAction> serveGrant(GpuNodeSpec spec) {
        var grant = spec.grant();
        if (grant == null) {
            return Taints.remove(node());
        }
        boolean tainted = node().taintedBy().equals(Optional.of(grant.id()));
        // A cleared node that lost its taint may have pods again.
        if (!isWanted(grant, spec)) {
            return release(spec.withGrant(null));
        }
        var expiry = new GrantExpiry(state, grant).expiry();
        if (expiry.isPresent() || (!tainted && (grant.cleared() || !state.agentReady()))) {
            return release(spec.withDeferral(expiry.orElse(null)));
        }
        if (grant.cleared()) {
            return Optional.empty();
        }
        return new DrainSteps(state, spec, grant).next();
    }

    private boolean isWanted(Grant grant, GpuNodeSpec spec) {
        var member = state.member();
        return (grant.evictable() == null
                        ? grant.policy().equals(spec.policy())
                        : member.selection().winners().isEmpty() && !node().isHeld())
                && member.skew().isEmpty()
                && member.request().filter(grant::covers).isPresent()
                && member.report().filter(report -> report.hasUsed(grant)).isEmpty()
                && member.selection()
                        .policy()
                        .flatMap(policy -> RolloutGate.asPublished(policy).closedTo(member))
                        .isEmpty()
                && !new GrantExpiry(state, grant).isHopeless()
                && !new AgentLiveness(state).isLost();
    }

    private Optional<NodeAction> release(GpuNodeSpec without) {
        return Taints.remove(node()).or(() -> Optional.of(new NodeAction.WriteSpec(without)));
    }

    private Optional<NodeAction> awaitAnswer(GpuNodeStatus status) {
        return Optional.ofNullable(state.assignedAt())
                .map(time -> time.plus(AGENT_ACK_TIMEOUT))
                .filter(until -> state.now().isBefore(until)
                        && state.agentReady()
                        && hasReason(status, Reason.WAITING_FOR_AGENT))
                .map(NodeAction.RequeueAfter::new);
    }

    private NodeAction rest(GpuNodeSpec spec) {
        var times = new ArrayList<Instant>();
        new AgentLiveness(state).lostAt().ifPresent(times::add);
        if (spec.grant() != null && spec.grant().cleared() && !node().hasJournal()) {
            times.add(spec.grant().drainDeadline());
        }
        new PolicyLoss(state.member(), state.now()).endsAt().ifPresent(times::add);
        if (spec.grant() != null && !spec.grant().cleared() && isWanted(spec.grant(), spec)) {
            times.addAll(new DrainSteps(state, spec, spec.grant()).alarms());
        }
        return new NodeAction.RequeueAfter(times.stream()
                .filter(time -> !time.isBefore(state.now()))
                .min(Instant::compareTo)
                .orElse(null));
    }

    /** Each stage of a grant is a new generation. Every reader takes an old one for a node in transition, so that needs no write. */
    private static boolean statusChanged(GpuNodeStatus status, GpuNodeStatus published) {
        return hasReason(status, Reason.TRANSITIONING)
                ? !words(status).equals(words(published))
                : !status.equals(published);
    }

    private static boolean hasReason(GpuNodeStatus status, Reason reason) {
        return Condition.find(status.conditions(), Condition.READY)
                .filter(ready -> Reason.of(ready.reason()) == reason)
                .isPresent();
    }

    private static List<List<String>> words(GpuNodeStatus status) {
        return status.conditions().stream()
                .map(c -> List.of(c.type(), c.status(), c.reason(), c.message()))
                .toList();
    }

    private static List<Optional<String>> availability(GpuNodeStatus status) {
        return Stream.of(Condition.AGENT_READY, Condition.DEVICES_ADVERTISED)
                .map(type -> Condition.find(status.conditions(), type).map(Condition::reason))
                .toList();
    }

    private NodeView node() {
        return state.node();
    }
}
