package dev.gpunode.core.agent;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.plan.DisruptionScope;
import dev.gpunode.core.plan.NodeClusterState;
import dev.gpunode.core.plan.Plan;
import dev.gpunode.core.plan.Planner;
import dev.gpunode.core.plan.Step;
import dev.gpunode.core.plan.Warnings;
import dev.gpunode.core.stored.Stored;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;

/**
 * What an agent would make of an assignment, from its own decisions on the host as last surveyed. It has no inspection, so
 * it sees no process, no running service and no allocation.
 */
public sealed interface DryRun {

    record Blocked(List<StatusReason> blockers) implements DryRun {}

    record InPlace(ResolvedTarget target) implements DryRun {}

    /**
     * A transition.
     *
     * @param paused the labels that it pauses
     * @param firstSetUp it needs no grant, unless something on the host uses the GPUs
     * @param waits what the agent would wait for before it asks for one
     */
    record Change(
            ResolvedTarget target,
            List<Step> steps,
            DisruptionRequest request,
            List<String> paused,
            boolean firstSetUp,
            List<StatusReason> waits)
            implements DryRun {}

    static List<StatusReason> warnings(Assignment assignment, NodeView node, AgentReport report, HostSnapshot survey) {
        return Warnings.of(
                "node " + node.name(),
                survey.host(),
                survey.past(report.applied()),
                NodeClusterState.of(node, List.of()),
                assignment);
    }

    static DryRun of(
            Assignment assignment,
            NodeView node,
            List<PodView> pods,
            AgentReport report,
            HostSnapshot survey,
            Instant now) {
        var host = survey.host();
        var observed = new Observation(
                now,
                "",
                node,
                GpuNodeSpec.UNASSIGNED,
                report,
                pods,
                new Stored.Absent<>(),
                host,
                DeviceUsage.NOTHING,
                new Writes(null, Map.of(), null));
        var next = new TransitionStarter(observed);
        var past = survey.past(report.applied());
        var missing = past.missingFrom(host);
        var stuck = Blockers.stuckModule(observed)
                .or(() -> Blockers.ownerlessPause(observed))
                .or(() -> new MissingCards(observed, missing).finding());
        if (stuck.isPresent()) {
            return new Blocked(List.of(stuck.get()));
        }
        var plan = new Planner(observed.where(), host, observed.usage(), past, observed.cluster()).toReach(assignment);
        if (plan instanceof Plan.InPlace inPlace) {
            return new InPlace(inPlace.target());
        }
        if (!(plan instanceof Plan.Change change)) {
            return new Blocked(next.blockersOf(plan));
        }
        if (report.failed().contains(assignment.revision())) {
            var message = "Revision " + assignment.revision() + " has failed on " + observed.where()
                    + ". See: kubectl gpunode why " + node.name();
            return new Blocked(List.of(StatusReason.of(Reason.TRANSITION_FAILED, message)));
        }
        var request = new DisruptionScope(change.route()).request(assignment.revision());
        var paused = new TreeSet<>(Housekeeping.toPause(observed, report.applied(), change.target())
                .keySet());
        if (!request.gpus().isEmpty() && LabelPause.enabled(node.labels()).containsKey(DeployLabels.DRA_PLUGIN)) {
            paused.add(DeployLabels.DRA_PLUGIN);
        }
        return new Change(
                change.target(),
                change.route().steps(),
                request,
                List.copyOf(paused),
                next.isFirstSetUp(change),
                next.blockersOf(plan));
    }
}
