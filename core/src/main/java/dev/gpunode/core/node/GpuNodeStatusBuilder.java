package dev.gpunode.core.node;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.Deferral;
import dev.gpunode.api.node.GpuNodeStatus;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.kubevirt.KubeVirtConditions;
import dev.gpunode.core.policy.ConfigMapDigest;
import dev.gpunode.core.policy.RememberedRollout;
import dev.gpunode.core.policy.StackDescription;
import dev.gpunode.core.rollout.RevisionPinning;
import dev.gpunode.core.rollout.RolloutGate;
import dev.gpunode.core.status.Conditions;
import dev.gpunode.core.status.PolicyStatusBuilder;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/** Builds the conditions of a GpuNode from the agent's report and from what only the operator knows. */
final class GpuNodeStatusBuilder {
    /** These problems keep the agent from planning, so they count even if it has not acknowledged the revision. */
    private static final Set<Reason> BEFORE_PLANNING = Set.of(
            Reason.RETRYING,
            Reason.HOST_UNREADABLE,
            Reason.JOURNAL_UNREADABLE,
            Reason.AGENT_ERROR,
            Reason.UNKNOWN_SPEC_FIELD);

    private static final Set<Reason> GATE_CLOSED =
            Set.of(Reason.ROLLOUT_HALTED, Reason.SUSPENDED, Reason.AWAITING_APPROVAL);

    private final NodeState state;
    private final ManagedNode managed;
    private final AgentLiveness agent;

    GpuNodeStatusBuilder(NodeState state) {
        this.state = state;
        this.managed = state.member();
        this.agent = new AgentLiveness(state);
    }

    /** The node must have a GpuNode. */
    GpuNodeStatus status() {
        var before = managed.status();
        long generation =
                Objects.requireNonNull(managed.gpuNode()).getMetadata().getGeneration();
        var builder = new Conditions(before.conditions(), generation, state.now());
        var checks = KubeVirtConditions.ofNode(managed, state.kubeVirt());
        var ready = KubeVirtConditions.readiness(withLastGoodNote(withHealth(hostReason())), checks);

        var conditions = new ArrayList<>(builder.from(ready));
        conditions.add(builder.one(Condition.AGENT_READY, state.agentReady(), agent.reason()));
        new NodeHealth(state).condition(builder).ifPresent(conditions::add);
        conditions.addAll(builder.of(checks));
        boolean sameReason = managed.hasReason(Condition.READY, ready.reason());
        var since = sameReason ? before.since() : state.now().truncatedTo(ChronoUnit.SECONDS);
        // An agent of an earlier release cannot read a GpuNode that has a phase.
        boolean isTolerant = managed.reports(report -> report.ignoresUnknownFields() != null);
        var phase = isTolerant ? managed.phase().displayName() : null;
        // The agent of a restored host no longer looks for faults.
        var all = builder.withOthers(conditions).stream()
                .filter(it -> !(managed.isRestored() && it.type().equals(Condition.GPU_HEALTHY)));
        return new GpuNodeStatus(generation, all.toList(), since, before.report(), phase);
    }

    /** A node with a faulty GPU is not Ready. The fault replaces the reasons that are only its symptoms. */
    private StatusReason withHealth(StatusReason found) {
        var problem = new NodeHealth(state).problem().orElse(null);
        if (problem == null) {
            return found;
        }
        boolean replaces = switch (found.reason()) {
            case CONVERGED, NO_POLICY, NOT_ADVERTISED -> true;
            case TRANSITIONING -> problem.reason() == Reason.REPAIRING;
            case DEVICE_MISSING, VALIDATION_FAILED -> problem.reason() != Reason.GPU_UNHEALTHY;
            default -> false;
        };
        return replaces ? problem : found;
    }

    /** The reason of the Ready condition, apart from KubeVirt. The first case that applies wins. */
    private StatusReason hostReason() {
        var node = managed.node();
        if (agent.isLost()) {
            return agent.reason();
        }
        var frozen = managed.skew().or(() -> managed.selection().conflict(node.name()));
        if (frozen.isPresent() && !node.hasJournal()) {
            return frozen.get();
        }
        // A report stays valid while the agent restarts. After a reboot, the state of the host is unknown.
        var report = managed.status().report();
        if (report == null || !report.bootId().equals(node.bootId()) || (!node.ready() && !state.agentReady())) {
            return agent.rebooting().orElse(state.agentReady() ? notReported() : agent.reason());
        }
        boolean current = Objects.equals(report.revision(), managed.spec().revision());
        var blockers = report.blockers();
        boolean stale = !current && !node.hasJournal();
        if (!blockers.isEmpty()
                && (!stale
                        || BEFORE_PLANNING.contains(withCause(blockers.get(0)).reason()))) {
            var causes = blockers.stream().map(this::withCause);
            return Stream.concat(causes, rebootWait().stream())
                    .reduce(GpuNodeStatusBuilder::join)
                    .orElseThrow();
        }
        if (node.hasJournal()) {
            return agent.rebooting().orElseGet(this::changing);
        }
        var policy = managed.policy().orElse(null);
        if (policy != null && !policy.leaving() && managed.spec().assignment() == null) {
            return unassigned(policy);
        }
        return current ? progress(report) : notReported();
    }

    /** What keeps gpunode from the reboot that an open transition needs. */
    private Optional<StatusReason> rebootWait() {
        var deferral =
                Optional.ofNullable(managed.spec().deferral()).filter(any -> managed.requestsRebootInTransition());
        return RebootDrain.of(state).map(RebootDrain::waitsFor).orElse(deferral.map(Deferral::cause));
    }

    /** The operator may know why an operand that the agent waits for does not start. */
    private StatusReason withCause(StatusReason blocker) {
        var cause = state.notStarting();
        return blocker.reason() == Reason.OPERAND_NOT_READY && cause != null ? cause : blocker;
    }

    private static StatusReason join(StatusReason first, StatusReason next) {
        return StatusReason.of(first.reason(), first.message() + " Also " + next.reason() + ": " + next.message());
    }

    /** The reason of a node whose agent has planned for the assigned revision, and has no blocker and no journal. */
    private StatusReason progress(AgentReport report) {
        var spec = managed.spec();
        if (spec.grant() != null && !spec.grant().cleared() && !state.drain().isDone()) {
            return state.drain().reason();
        }
        if (spec.deferral() != null && (!spec.deferral().followsLoss() || report.request() != null)) {
            return withFailedReapply(spec.deferral().cause(), report);
        }
        // A busy new node gets no grant for the last good revision, or it would be disrupted twice.
        var closed = managed.policy()
                .filter(policy -> managed.request().isPresent()
                        && !managed.requestsMaintenance()
                        && RevisionPinning.hasLastGood(managed, policy))
                .flatMap(policy -> RolloutGate.asPublished(policy).closedTo(managed.node()));
        if (closed.isPresent()) {
            return closed.get();
        }
        if (!report.converged() || managed.isInTransition()) {
            return state.agentReady() ? changing() : agent.reason();
        }
        return Objects.requireNonNullElseGet(state.notStarting(), () -> converged(report));
    }

    /** A node that is down asks for the new revision, which may be its fix. If a halt refuses that, only the admin can bring it back. */
    private StatusReason withFailedReapply(StatusReason wait, AgentReport report) {
        if (wait.reason() != Reason.ROLLOUT_HALTED
                || report.serving()
                || report.failed().stream().noneMatch(managed::hasApplied)) {
            return wait;
        }
        var message =
                "The node does not offer its GPUs, because its present revision has failed on it. Fix that cause, then run: ";
        return join(
                wait, StatusReason.of(Reason.TRANSITION_FAILED, message + WellKnownKeys.retryCommand(managed.name())));
    }

    private StatusReason converged(AgentReport report) {
        var driver = report.driverVersion() == null ? "" : "; NVIDIA " + report.driverVersion();
        var description = managed.applied().flatMap(StackDescription::of);
        var stack = description.map(text -> "; " + text).orElse("");
        var inventory = "Node " + managed.name() + " has GPUs: " + report.summary() + driver + stack + ". ";
        var assignment = managed.spec().assignment();
        if (assignment == null) {
            return StatusReason.of(Reason.NO_POLICY, inventory + "No policy selects it, so it keeps its state.");
        }
        if (assignment.restores()) {
            return StatusReason.of(Reason.NO_POLICY, inventory + "They are as gpunode found them.");
        }
        var warnings = report.warnings().stream().map(StatusReason::reason).toList();
        var note = warnings.isEmpty()
                ? ""
                : " Warning: " + Messages.some(warnings) + ". See: kubectl gpunode why " + managed.name();
        var soak = managed.isSoaking() ? " It must stay healthy for spec.rollout.soak." : "";
        var match = "That matches policy " + managed.spec().policy() + "." + soak;
        return StatusReason.of(Reason.CONVERGED, inventory + match + GpuLabels.noteOnHeldLabels(managed) + note);
    }

    /** A policy assigns no revision until its ConfigMaps are copied, and each of its device IDs is found on some node. */
    private StatusReason unassigned(GpuNodePolicy policy) {
        if (!policy.isResolved()) {
            var waiting = "Node " + managed.name() + " waits until the operator has read the policy's ConfigMaps.";
            return ConfigMapDigest.problemOf(policy)
                    .map(it ->
                            StatusReason.of(it.reason(), "Node " + managed.name() + " waits because " + it.message()))
                    .orElse(StatusReason.of(Reason.WAITING_FOR_AGENT, waiting));
        }
        var status = policy.getStatus();
        var reason = Condition.find(status.conditions(), Condition.READY).map(ready -> Reason.of(ready.reason()));
        if (!status.unmatchedDeviceIds().isEmpty() && reason.equals(Optional.of(Reason.NO_GPU_MATCHED))) {
            return PolicyStatusBuilder.noSuchDevice(policy.name(), status.unmatchedDeviceIds());
        }
        var message = "Node " + managed.name() + " waits until the policy's nodes have reported their device IDs.";
        return StatusReason.of(Reason.WAITING_FOR_AGENT, message);
    }

    private StatusReason changing() {
        var journal = managed.node().journal().readable();
        var cause = journal.map(open -> open.progress().rollbackCause());
        var activity = journal.filter(Journal::keepsTarget).isPresent()
                ? " is returning its GPUs to service."
                : cause.map(text -> " is rolling back. " + text).orElse(" is changing its GPUs.");
        return StatusReason.of(Reason.TRANSITIONING, "Node " + managed.name() + activity);
    }

    private StatusReason notReported() {
        return StatusReason.of(
                Reason.WAITING_FOR_AGENT, "The agent on node " + managed.name() + " has not reported yet.");
    }

    /** Says that the node has the last good revision instead of the current one. The note comes first, as a command may come last. */
    private StatusReason withLastGoodNote(StatusReason found) {
        var policy = managed.policy().orElse(null);
        var good = managed.policy().flatMap(RememberedRollout::lastGoodOf).orElse(null);
        if (policy == null || good == null || good.equals(policy.revision())) {
            return found;
        }
        String note;
        if (RevisionPinning.hasLastGood(managed, policy)) {
            note = "gets the last good revision, " + good + ", because revision " + policy.revision()
                    + " may not start";
        } else if (GATE_CLOSED.contains(found.reason()) && managed.hasApplied(good)) {
            note = "runs the last good revision, " + good;
        } else {
            return found;
        }
        return StatusReason.of(found.reason(), "Node " + managed.name() + " " + note + ". " + found.message());
    }
}
