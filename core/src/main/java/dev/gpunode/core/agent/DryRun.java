package dev.gpunode.core.agent;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.health.HealthReading;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.plan.Plan;
import dev.gpunode.core.plan.step.Step;
import dev.gpunode.core.stored.Stored;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;

/**
 * What an agent would do with an assignment. It comes from the agent's own {@link TransitionStarter}, run on the last {@link HostSnapshot}.
 * A snapshot shows no process, no running service and no allocation.
 */
public sealed interface DryRun {

    record Blocked(List<StatusReason> blockers) implements DryRun {}

    record InPlace(ResolvedTarget target) implements DryRun {}

    /**
     * A transition.
     *
     * @param paused the labels that it pauses
     * @param firstSetUp true if it needs no grant, unless something on the host uses the GPUs
     * @param waits what the agent would wait for before it asks for a grant
     */
    record Change(
            ResolvedTarget target,
            List<Step> steps,
            DisruptionRequest request,
            List<String> paused,
            boolean firstSetUp,
            List<StatusReason> waits)
            implements DryRun {}

    static List<StatusReason> warnings(
            Assignment assignment, NodeView node, AgentReport report, HostSnapshot snapshot) {
        var observed = observe(node, List.of(), report, snapshot, Instant.EPOCH);
        return observed.planner().warnings(assignment);
    }

    static DryRun of(
            Assignment assignment,
            NodeView node,
            List<PodView> pods,
            AgentReport report,
            HostSnapshot snapshot,
            Instant now) {
        var observed = observe(node, pods, report, snapshot, now);
        var starter = new TransitionStarter(observed, null);
        var applied = observed.checkpoint().applied();
        var blocker =
                starter.hostBlocker().or(() -> MissingCards.ofApplied(observed).blocker());
        if (blocker.isPresent()) {
            return new Blocked(List.of(blocker.get()));
        }
        var plan = observed.planner().toReach(assignment);
        if (!(plan instanceof Plan.Change change)) {
            return plan instanceof Plan.InPlace inPlace ? new InPlace(inPlace.target()) : new Blocked(plan.blockers());
        }
        if (report.failed().contains(assignment.revision())) {
            var message = "Revision %s has failed on %s. See: kubectl gpunode why %s"
                    .formatted(assignment.revision(), observed.where(), node.name());
            return new Blocked(List.of(StatusReason.of(Reason.TRANSITION_FAILED, message)));
        }
        var labels = new OperandLabels(observed);
        var paused = new TreeSet<>(labels.toPause(applied, change.target()).keySet());
        if (labels.mustPauseDraDriver(change.transition())) {
            paused.add(DeployLabels.DRA_PLUGIN);
        }
        var request = TransitionStarter.requestFor(change);
        var steps = change.transition().steps();
        var waits = starter.blockersOf(change);
        return new Change(change.target(), steps, request, List.copyOf(paused), !starter.needsGrant(change), waits);
    }

    private static Observation observe(
            NodeView node, List<PodView> pods, AgentReport report, HostSnapshot snapshot, Instant now) {
        var checkpoint = new Stored.Present<>(snapshot.checkpoint(report));
        var noWrites = new Writes(null, Map.of(), null, null);
        var spec = GpuNodeSpec.UNASSIGNED;
        var usage = DeviceUsage.NOTHING;
        return new Observation(
                now,
                "",
                node,
                spec,
                List.of(),
                report,
                pods,
                checkpoint,
                snapshot.host(),
                usage,
                noWrites,
                HealthReading.NOTHING);
    }
}
