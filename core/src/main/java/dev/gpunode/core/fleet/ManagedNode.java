package dev.gpunode.core.fleet;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.Phase;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.operand.Operand;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A node as a policy sees it. The GpuNode may not have been created yet. */
public record ManagedNode(NodeView node, @Nullable GpuNode gpuNode, PolicyMatch selection) {
    public String name() {
        return node.name();
    }

    public GpuNodeSpec spec() {
        return gpuNode == null ? GpuNodeSpec.UNASSIGNED : gpuNode.getSpec();
    }

    public Optional<AgentReport> report() {
        return Optional.ofNullable(gpuNode).map(found -> found.getStatus().report());
    }

    /** A request for any other revision than the assigned one counts only as a put-back, from an agent that has read the spec. */
    public Optional<DisruptionRequest> request() {
        return report().flatMap(report -> Optional.ofNullable(report.request())
                .filter(request -> request.revision().equals(spec().revision())
                        || (hasApplied(request.revision()) && Objects.equals(report.revision(), spec().revision()))));
    }

    /** Whether it asks to be drained so that it can have again what it last applied. */
    public boolean requestsReapply() {
        return request().filter(request -> hasApplied(request.revision())).isPresent();
    }

    public Optional<Condition> condition(String type) {
        return Optional.ofNullable(gpuNode)
                .flatMap(found -> Condition.find(found.getStatus().conditions(), type));
    }

    public boolean hasApplied(String revision) {
        return report().map(AgentReport::applied)
                .filter(applied ->
                        applied.revision().equals(revision) && !applied.cards().isEmpty())
                .isPresent();
    }

    public boolean hasFailed(String revision) {
        return report().filter(report -> report.failed().contains(revision)).isPresent();
    }

    public boolean isAgentLost() {
        return condition(Condition.AGENT_READY)
                .filter(agent -> Reason.of(agent.reason()) == Reason.AGENT_LOST)
                .isPresent();
    }

    /** Present if the node's own spec, or a policy that governs it or ties for it, has something that this release does not know. */
    public Optional<StatusReason> skew() {
        var own = gpuNode == null ? List.<String>of() : gpuNode.unknowns().inSpec();
        return selection
                .skew()
                .or(() -> own.isEmpty()
                        ? Optional.empty()
                        : Optional.of(StatusReason.of(
                                Reason.UNKNOWN_SPEC_FIELD,
                                "GpuNode " + name() + " has " + Messages.some(own)
                                        + ", which this release of gpunode does not know, so the node is left as it is."
                                        + " Upgrade gpunode, or remove that with: kubectl edit gpunode " + name())));
    }

    /** The operands of all its {@link #targets}. */
    public List<Operand> operands() {
        return operandsOf(targets());
    }

    /** The operands that the applied target or an open journal names. */
    public List<Operand> presentOperands() {
        return operandsOf(presentTargets());
    }

    /** The operands that its request leads to. */
    public List<Operand> nextOperands() {
        return operandsOf(nextTarget());
    }

    /** The targets that the agent names: the applied one, those of an open journal, and the one that it asks for. */
    public List<ResolvedTarget> targets() {
        return Stream.concat(presentTargets().stream(), nextTarget().stream()).toList();
    }

    private List<ResolvedTarget> presentTargets() {
        var journal = node.journal().readable();
        return Stream.of(report().map(AgentReport::applied), journal.map(Journal::from), journal.map(Journal::to))
                .flatMap(Optional::stream)
                .toList();
    }

    private List<ResolvedTarget> nextTarget() {
        return request()
                .flatMap(asked -> report())
                .map(AgentReport::next)
                .map(List::of)
                .orElse(List.of());
    }

    private static List<Operand> operandsOf(List<ResolvedTarget> targets) {
        return targets.stream()
                .map(Operand::allOf)
                .flatMap(Collection::stream)
                .distinct()
                .toList();
    }

    /** Such a node counts against the budget, though nothing is being done to it. */
    public boolean isDown() {
        return !node.ready()
                || report().filter(report -> report.halfChanged() || !report.serving())
                        .isPresent()
                || condition(Condition.DEVICES_ADVERTISED)
                        .filter(advertised -> !advertised.isTrue())
                        .isPresent();
    }

    public Phase phase() {
        return Phase.of(node, spec(), report().orElse(null));
    }

    public boolean isInTransition() {
        return spec().grant() != null || node.taintedBy().isPresent() || node.hasJournal();
    }
}
