package dev.gpunode.core.agent;

import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.health.HealthReading;
import dev.gpunode.core.health.HealthState;
import dev.gpunode.core.health.RepairLadder;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.plan.NodeReadiness;
import dev.gpunode.core.plan.Planner;
import dev.gpunode.core.plan.state.NodeClusterState;
import dev.gpunode.core.stored.Stored;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * All inputs of one decision.
 *
 * @param freshId the id for a new journal, in case the decision opens one
 * @param unknownInSpec the fields and values of the spec that this release does not know
 * @param published the report that is in the GpuNode's status now
 * @param stored the state file
 * @param usage null until a decision asks for it with {@link Decision.Inspect}
 */
public record Observation(
        Instant now,
        String freshId,
        NodeView node,
        GpuNodeSpec spec,
        List<String> unknownInSpec,
        @Nullable AgentReport published,
        List<PodView> pods,
        Stored<AgentCheckpoint> stored,
        Host host,
        @Nullable DeviceUsage usage,
        Writes writes,
        HealthReading health) {

    public Observation with(DeviceUsage newUsage) {
        return new Observation(
                now, freshId, node, spec, unknownInSpec, published, pods, stored, host, newUsage, writes, health);
    }

    Observation with(Host other) {
        return new Observation(
                now, freshId, node, spec, unknownInSpec, published, pods, stored, other, usage, writes, health);
    }

    Observation with(NodeView newNode, List<PodView> newPods) {
        return new Observation(
                now, freshId, newNode, spec, unknownInSpec, published, newPods, stored, host, usage, writes, health);
    }

    Observation withoutSpec() {
        return new Observation(
                now,
                freshId,
                node,
                GpuNodeSpec.UNASSIGNED,
                List.of(),
                published,
                pods,
                stored,
                host,
                usage,
                writes,
                health);
    }

    AgentCheckpoint checkpoint() {
        return stored.readable().orElseGet(() -> AgentCheckpoint.fromReport(published, retry()));
    }

    /** Returns the health in the state file. If the file has none, it is rebuilt from the last report. */
    HealthState storedHealth() {
        var saved = stored.readable().map(AgentCheckpoint::health).orElse(null);
        if (saved != null) {
            return saved;
        }
        if (published == null || published.health() == null) {
            return HealthState.rebuild(null, bootId(), clearRequest());
        }
        // The report has the boot ID of the Node, which lags behind that of the host.
        boolean earlierBoot = !published.bootId().equals(node.bootId());
        return HealthState.rebuild(published.health(), earlierBoot ? published.bootId() : bootId(), clearRequest());
    }

    @Nullable
    String clearRequest() {
        return node.annotations().get(WellKnownKeys.CLEAR_FAULTS);
    }

    RepairLadder repairs() {
        return new RepairLadder(
                storedHealth(),
                spec.healthSettings(),
                host,
                health,
                checkpoint().applied());
    }

    /** Whether gpunode is leaving the host, so that the agent neither records faults nor repairs them. */
    boolean isLeaving() {
        var applied = checkpoint().applied();
        return spec.uninstalling() != null
                || (applied != null && applied.assignment().restores() && spec.assignment() == null);
    }

    /** Returns the decision to save the checkpoint with an edit. */
    Decision save(Consumer<AgentCheckpoint.Copy> edit) {
        return new Decision.Save(checkpoint().with(edit));
    }

    @Nullable
    String retry() {
        return node.annotations().get(WellKnownKeys.RETRY);
    }

    NodeClusterState cluster() {
        return NodeClusterState.of(node, pods);
    }

    String bootId() {
        return host.bootId();
    }

    Blockers blockers() {
        return new Blockers(this);
    }

    Planner planner() {
        return new Planner(where(), host, usage, checkpoint().past(host), cluster());
    }

    NodeReadiness readiness(ResolvedTarget target) {
        return new NodeReadiness(where(), target, host, cluster());
    }

    /** Returns why the node does not advertise the GPUs of a target, if it does not. */
    Optional<StatusReason> unavailableReason(@Nullable ResolvedTarget target) {
        return target == null ? Optional.empty() : readiness(target).unavailableReason(node.gpuResources());
    }

    /** The node, as messages name it. */
    String where() {
        return "node " + node.name();
    }
}
