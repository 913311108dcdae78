package dev.gpunode.core.agent;
import dev.gpunode.core.operand.DeployLabels;

import dev.gpunode.core.host.Inspection;
import dev.gpunode.core.plan.Plan;
import dev.gpunode.core.plan.Planner;
import dev.gpunode.core.plan.Scope;
import dev.gpunode.core.plan.Step;
import dev.gpunode.core.plan.Surroundings;
import dev.gpunode.core.plan.Warnings;
import dev.gpunode.api.Finding;
import dev.gpunode.api.Reason;
import dev.gpunode.core.stored.Stored;
import dev.gpunode.core.cluster.NodeFacts;
import dev.gpunode.core.cluster.PodFacts;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.AppliedTarget;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.Request;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;

/**
 * What an agent would make of an assignment, from its own decisions on the host as last surveyed. It has no inspection, so
 * it sees no process, no running service and no allocation.
 */
public sealed interface Forecast {

    record Blocked(List<Finding> blockers) implements Forecast {}

    record InPlace(AppliedTarget target) implements Forecast {}

    /**
     * A transition.
     *
     * @param paused the labels that it pauses
     * @param firstSetUp it needs no grant, unless something on the host uses the GPUs
     * @param waits what the agent would wait for before it asks for one
     */
    record Change(
            AppliedTarget target,
            List<Step> steps,
            Request request,
            List<String> paused,
            boolean firstSetUp,
            List<Finding> waits)
            implements Forecast {}

    static List<Finding> warnings(Assignment assignment, NodeFacts node, AgentReport report, Survey survey) {
        return Warnings.of(
                "node " + node.name(),
                survey.host(),
                survey.past(report.applied()),
                Surroundings.of(node, List.of()),
                assignment);
    }

    static Forecast of(
            Assignment assignment,
            NodeFacts node,
            List<PodFacts> pods,
            AgentReport report,
            Survey survey,
            Instant now) {
        var host = survey.host();
        var facts = new Facts(
                now,
                "",
                node,
                GpuNodeSpec.UNASSIGNED,
                report,
                pods,
                new Stored.Absent<>(),
                host,
                Inspection.NOTHING,
                new Writes(null, Map.of(), null));
        var next = new NextTransition(facts);
        var past = survey.past(report.applied());
        var missing = past.missingFrom(host);
        var stuck = Obstacles.stuckModule(facts)
                .or(() -> Obstacles.ownerlessPause(facts))
                .or(() -> new MissingCards(facts, missing).finding());
        if (stuck.isPresent()) {
            return new Blocked(List.of(stuck.get()));
        }
        var plan = new Planner(facts.where(), host, facts.seen(), past, facts.cluster()).toReach(assignment);
        if (plan instanceof Plan.InPlace inPlace) {
            return new InPlace(inPlace.target());
        }
        if (!(plan instanceof Plan.Change change)) {
            return new Blocked(next.blockersOf(plan));
        }
        if (report.failed().contains(assignment.revision())) {
            var message = "Revision " + assignment.revision() + " has failed on " + facts.where()
                    + ". See: kubectl gpunode why " + node.name();
            return new Blocked(List.of(new Finding(Reason.TRANSITION_FAILED, message)));
        }
        var request = new Scope(change.route()).request(assignment.revision());
        var paused = new TreeSet<>(
                Housekeeping.toPause(facts, report.applied(), change.target()).keySet());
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
