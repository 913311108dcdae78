package dev.gpunode.core.node;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.GpuNodeStatus;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.kubevirt.KubeVirtConditions;
import dev.gpunode.core.status.Conditions;
import dev.gpunode.core.status.PolicyStatusBuilder;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;

/** A node's conditions, from the agent's report and what only the operator knows. */
record GpuNodeStatusBuilder(NodeState state, GpuNode gpuNode) {
    /** Troubles that keep the agent from planning, and so from acknowledging a revision. */
    private static final Set<Reason> BEFORE_PLANNING = Set.of(
            Reason.RETRYING,
            Reason.HOST_UNREADABLE,
            Reason.JOURNAL_UNREADABLE,
            Reason.AGENT_ERROR,
            Reason.UNKNOWN_SPEC_FIELD);

    GpuNodeStatus status() {
        long generation = gpuNode.getMetadata().getGeneration();
        var builder = new Conditions(gpuNode.getStatus().conditions(), generation, state.now());
        var forVms = KubeVirtConditions.ofNode(state.member(), state.kubeVirt(), builder);
        var conditions = new ArrayList<>(
                builder.from(KubeVirtConditions.readiness(LastGoodNote.added(finding(), state.member()), forVms)));
        conditions.add(builder.one(Condition.AGENT_READY, state.agentReady(), new AgentLiveness(state).finding()));
        conditions.addAll(forVms);

        var before = gpuNode.getStatus();
        boolean sameReason = Condition.find(before.conditions(), Condition.READY)
                .map(Condition::reason)
                .equals(Optional.of(conditions.get(0).reason()));
        return new GpuNodeStatus(
                generation,
                builder.withOthers(conditions),
                sameReason ? before.since() : state.now().truncatedTo(ChronoUnit.SECONDS),
                gpuNode.getStatus().report());
    }

    private StatusReason finding() {
        var node = state.node();
        var agent = new AgentLiveness(state);
        var report = gpuNode.getStatus().report();
        if (agent.isLost()) {
            return agent.finding();
        }
        var standstill =
                state.member().skew().or(() -> state.member().selection().conflict(node.name()));
        if (standstill.isPresent() && !node.hasJournal()) {
            return standstill.get();
        }
        // An agent that merely restarts leaves its report standing. After a reboot the host is unknown.
        if (report == null || !report.bootId().equals(node.bootId()) || (!node.ready() && !state.agentReady())) {
            return state.agentReady() ? unplanned() : agent.finding();
        }
        boolean current = Objects.equals(report.revision(), gpuNode.getSpec().revision());
        var blockers = report.blockers().stream()
                .map(blocker -> blocker.reason() == Reason.OPERAND_NOT_READY
                        ? Objects.requireNonNullElse(state.notStarting(), blocker)
                        : blocker)
                .toList();
        if (!blockers.isEmpty()
                && (current
                        || node.hasJournal()
                        || BEFORE_PLANNING.contains(blockers.get(0).reason()))) {
            var further = blockers.stream()
                    .skip(1)
                    .map(b -> " Also " + b.reason() + ": " + b.message())
                    .collect(Collectors.joining());
            return StatusReason.of(blockers.get(0).reason(), blockers.get(0).message() + further);
        }
        if (node.hasJournal()) {
            return changing();
        }
        return heldBack().orElseGet(() -> current ? progress(report) : unplanned());
    }

    private StatusReason progress(AgentReport report) {
        var spec = gpuNode.getSpec();
        var drain = new Drain(state);
        if (spec.grant() != null && !spec.grant().cleared() && !drain.isDone()) {
            return drain.reason();
        }
        if (spec.deferral() != null && (!spec.deferral().followsLoss() || report.request() != null)) {
            return spec.deferral().cause();
        }
        var closed = LastGoodNote.waitOf(state.member());
        if (closed.isPresent()) {
            return closed.get();
        }
        if (!report.converged() || state.member().isInTransition()) {
            return state.agentReady() ? changing() : new AgentLiveness(state).finding();
        }
        var inventory = "Node " + gpuNode.name() + " has GPUs: " + report.summary()
                + Optional.ofNullable(report.driverVersion())
                        .map(version -> "; NVIDIA " + version)
                        .orElse("")
                + Optional.ofNullable(report.applied())
                        .flatMap(ResolvedTarget::describeStack)
                        .map(stack -> "; " + stack)
                        .orElse("")
                + ".";
        if (spec.assignment() != null && spec.assignment().restores()) {
            return StatusReason.of(Reason.NO_POLICY, inventory + " They are as gpunode found them.");
        }
        return spec.assignment() == null
                ? StatusReason.of(Reason.NO_POLICY, inventory + " No policy selects it, so it keeps its state.")
                : StatusReason.of(
                        Reason.CONVERGED, inventory + " That matches policy " + spec.policy() + "." + warnings(report));
    }

    private String warnings(AgentReport report) {
        return report.warnings().isEmpty()
                ? ""
                : " Warning: "
                        + Messages.some(report.warnings().stream()
                                .map(StatusReason::reason)
                                .toList()) + ". See: kubectl gpunode why " + gpuNode.name();
    }

    /** The policy's device ids are not all accounted for. */
    private Optional<StatusReason> heldBack() {
        return state.member()
                .selection()
                .policy()
                .filter(policy -> gpuNode.getSpec().assignment() == null && !policy.leaving())
                .map(policy -> {
                    var status = policy.getStatus();
                    boolean judged = !status.unmatchedDeviceIds().isEmpty()
                            && Condition.find(status.conditions(), Condition.READY)
                                    .filter(ready -> Reason.of(ready.reason()) == Reason.NO_GPU_MATCHED)
                                    .isPresent();
                    return judged
                            ? PolicyStatusBuilder.noSuchDevice(policy.name(), status.unmatchedDeviceIds())
                            : StatusReason.of(
                                    Reason.WAITING_FOR_AGENT,
                                    "Node " + gpuNode.name()
                                            + " waits until the policy's nodes have reported their device ids.");
                });
    }

    private StatusReason changing() {
        var back = state.node()
                .journal()
                .readable()
                .map(journal -> journal.progress().rollbackCause());
        return StatusReason.of(
                Reason.TRANSITIONING,
                "Node " + gpuNode.name()
                        + back.map(cause -> " is rolling back, as it " + cause).orElse(" is changing its GPUs") + ".");
    }

    private StatusReason unplanned() {
        return StatusReason.of(Reason.WAITING_FOR_AGENT, "The agent on node " + gpuNode.name() + " has yet to report.");
    }
}
