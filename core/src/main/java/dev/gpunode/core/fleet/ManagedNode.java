package dev.gpunode.core.fleet;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.GpuNodeStatus;
import dev.gpunode.api.node.HealthReport;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.Phase;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.operand.Operand;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A Node, its GpuNode if that exists yet, and the policies that select it. */
public record ManagedNode(NodeView node, @Nullable GpuNode gpuNode, PolicyMatch selection) {
    public String name() {
        return node.name();
    }

    /** The policy that governs the node. It is empty if no policy selects the node, or if several policies tie. */
    public Optional<GpuNodePolicy> policy() {
        return selection.policy();
    }

    public GpuNodeSpec spec() {
        return gpuNode == null ? GpuNodeSpec.UNASSIGNED : gpuNode.getSpec();
    }

    public GpuNodeStatus status() {
        return gpuNode == null ? GpuNodeStatus.UNSEEN : gpuNode.getStatus();
    }

    public Optional<AgentReport> report() {
        return Optional.ofNullable(status().report());
    }

    /** Whether the agent has a report, and the report passes the test. */
    public boolean reports(Predicate<AgentReport> test) {
        return report().filter(test).isPresent();
    }

    /** The last target that the node has reached. */
    public Optional<ResolvedTarget> applied() {
        return report().map(AgentReport::applied);
    }

    /** The node's latest transitions, oldest first. */
    public List<PastTransition> history() {
        return report().map(AgentReport::history).orElse(List.of());
    }

    /** The transitions that led to a revision or tried to, without the resets and reboots. */
    public List<PastTransition> changes() {
        return history().stream().filter(past -> !past.keptTarget()).toList();
    }

    public Optional<HealthReport> health() {
        return report().map(AgentReport::health);
    }

    public boolean hasFaults() {
        return health().filter(HealthReport::hasFaults).isPresent();
    }

    /** Whether the node has yet to stay healthy for rollout.soak after its last change. */
    public boolean isSoaking() {
        return health().map(HealthReport::soak).isPresent();
    }

    public Optional<Condition> condition(String type) {
        return Condition.find(status().conditions(), type);
    }

    public boolean hasReason(String conditionType, Reason reason) {
        var found = condition(conditionType);
        return found.isPresent() && Reason.of(found.get().reason()) == reason;
    }

    /** The reason and the message of a condition that is present and False. */
    public Optional<StatusReason> failing(String conditionType) {
        return condition(conditionType)
                .filter(found -> !found.isTrue())
                .map(found -> StatusReason.of(Reason.of(found.reason()), found.message()));
    }

    /** Whether the node has a GpuNode, is about to get one, or is selected by a policy with unknown fields. */
    public boolean isManaged() {
        return gpuNode != null || needsAgent() || skew().isPresent();
    }

    /** An agent that has seen a GPU or changed the host stays until it has restored the host, even if the node loses its labels. */
    public boolean needsAgent() {
        // A selector with unknown fields may select too many nodes, so it brings the agent to no new node.
        boolean selected =
                skew().isPresent() ? gpuNode != null : !selection.winners().isEmpty();
        return selected
                || PolicyMatch.isLabelledAsGpuNode(node)
                || isInTransition()
                || reports(ManagedNode::hasUnrestoredGpus);
    }

    private static boolean hasUnrestoredGpus(AgentReport report) {
        return report.applied() == null ? !report.gpus().isEmpty() : !showsRestoredHost(report);
    }

    /** Whether the host is as gpunode found it, and the policy that restored it has released the node. */
    public boolean isRestored() {
        return reports(ManagedNode::showsRestoredHost);
    }

    private static boolean showsRestoredHost(AgentReport report) {
        var applied = report.applied();
        return applied != null && applied.assignment().restores() && report.revision() == null && report.converged();
    }

    public Phase phase() {
        return Phase.of(node, spec(), status().report());
    }

    public boolean isInTransition() {
        return spec().grant() != null || node.taintedBy().isPresent() || node.hasJournal();
    }

    /** Whether the node is unavailable. Such a node counts against the budget even if it has no grant. */
    public boolean isDown() {
        return !node.ready()
                || node.isQuarantined()
                || node.isRebootedByKured()
                || reports(report -> report.halfChanged() || !report.serving())
                || failing(Condition.DEVICES_ADVERTISED).isPresent();
    }

    public boolean isAgentReady() {
        return condition(Condition.AGENT_READY).filter(Condition::isTrue).isPresent();
    }

    public boolean isAgentLost() {
        return hasReason(Condition.AGENT_READY, Reason.AGENT_LOST);
    }

    /** The agent's request, if it is for the assigned revision. A request to reapply also counts after the agent has read the spec. */
    public Optional<DisruptionRequest> request() {
        var assigned = spec().revision();
        boolean hasReadSpec = reports(report -> Objects.equals(report.revision(), assigned));
        return report().map(AgentReport::request)
                .filter(request -> request.purpose() != null
                        ? allows(request.purpose())
                        : request.revision().equals(assigned) || (hasReadSpec && hasApplied(request.revision())));
    }

    /** The agent's word is not enough, because a reboot evicts every pod. A request from an earlier boot is out of date. */
    private boolean allows(Purpose purpose) {
        var settings = spec().healthSettings();
        return reports(report -> report.bootId().equals(node.bootId()))
                && switch (purpose) {
                    case RESET -> settings.allowsRepairs();
                    case REBOOT_TO_REPAIR -> settings.allowsRepairs() && settings.reboots();
                    case REBOOT_ON_REQUEST -> node.rebootRequest().isPresent();
                    case REBOOT_FOR_CHANGE -> settings.reboots();
                    case ROLLBACK -> spec().revision() != null && hasFailed(spec().revision());
                };
    }

    /** Whether the node asks for a reset, a reboot, or the rollback after a failed soak. */
    public boolean requestsMaintenance() {
        return request().map(DisruptionRequest::purpose).isPresent();
    }

    /** Whether the node's open transition cannot go on without a reboot. The request that opened a journal may still be published. */
    public boolean requestsRebootInTransition() {
        return node.hasJournal()
                && request().filter(DisruptionRequest::reboots).isPresent()
                && reports(report -> report.hasBlocker(Reason.REBOOT_REQUIRED));
    }

    /** Whether the node asks to be drained in order to reapply the revision that it applied last. */
    public boolean requestsReapply() {
        return request().filter(request -> hasApplied(request.revision())).isPresent();
    }

    /** Whether a deferral forbids a new grant at this time. */
    public boolean isDeferred(Instant now) {
        var deferral = spec().deferral();
        return deferral != null && deferral.notBefore() != null && now.isBefore(deferral.notBefore());
    }

    public boolean hasApplied(String revision) {
        var reached = applied().filter(target -> !target.cards().isEmpty());
        return reached.filter(target -> target.revision().equals(revision)).isPresent();
    }

    /** Whether the node reached the revision through a transition. A node that matched it without a step has not tested it. */
    public boolean hasChangedTo(String revision) {
        var successes = changes().stream().filter(past -> past.outcome() == PastTransition.Outcome.SUCCEEDED);
        return hasApplied(revision) && successes.map(PastTransition::revision).anyMatch(revision::equals);
    }

    /** Whether the node shows that the revision works: it has changed to the revision, is available again, and has soaked. */
    public boolean proves(String revision) {
        return hasChangedTo(revision) && !isDown() && !isInTransition() && !isSoaking();
    }

    public boolean hasFailed(String revision) {
        return reports(report -> report.failed().contains(revision));
    }

    /** Present if the GpuNode, or a policy that governs the node or ties for it, has a field that this release does not know. */
    public Optional<StatusReason> skew() {
        var fields = gpuNode == null ? List.<String>of() : gpuNode.unknowns().inSpec();
        if (fields.isEmpty() || selection.skew().isPresent()) {
            return selection.skew();
        }
        var message = """
                GpuNode %s has %s, which this release of gpunode does not know, so the node is not changed. \
                Upgrade gpunode, or remove the field with: kubectl edit gpunode %s""".formatted(name(), Messages.some(fields), name());
        return Optional.of(StatusReason.of(Reason.UNKNOWN_SPEC_FIELD, message));
    }

    /** The targets that the agent names: the applied target, those of an open journal, and the one that it requests. */
    public List<ResolvedTarget> targets() {
        return Stream.concat(presentTargets(), nextTarget()).toList();
    }

    /** The operands of all {@link #targets}. */
    public List<Operand> operands() {
        return operandsOf(targets().stream());
    }

    /** The operands of the applied target and of an open journal. */
    public List<Operand> presentOperands() {
        return operandsOf(presentTargets());
    }

    /** The operands of the requested target. */
    public List<Operand> nextOperands() {
        return operandsOf(nextTarget());
    }

    private Stream<ResolvedTarget> presentTargets() {
        var journal = node.journal().readable();
        return Stream.of(applied(), journal.map(Journal::from), journal.map(Journal::to))
                .flatMap(Optional::stream);
    }

    private Stream<ResolvedTarget> nextTarget() {
        return request().isPresent() ? report().map(AgentReport::next).stream() : Stream.empty();
    }

    private static List<Operand> operandsOf(Stream<ResolvedTarget> targets) {
        return targets.flatMap(target -> Operand.allOf(target).stream())
                .distinct()
                .toList();
    }
}
