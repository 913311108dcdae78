package dev.gpunode.core.agent;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.plan.NodeClusterState;
import dev.gpunode.core.plan.NodeReadiness;
import dev.gpunode.core.stored.Stored;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * All that one decision rests on.
 *
 * @param freshId an id for a journal, should one be opened
 * @param unknownInSpec the fields and values of the spec that this release does not know
 * @param published the report that the GpuNode holds now
 * @param usage null until a decision asks for it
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
        Writes writes) {

    /** With a spec that is wholly known. */
    public Observation(
            Instant now,
            String freshId,
            NodeView node,
            GpuNodeSpec spec,
            @Nullable AgentReport published,
            List<PodView> pods,
            Stored<AgentCheckpoint> stored,
            Host host,
            @Nullable DeviceUsage usage,
            Writes writes) {
        this(now, freshId, node, spec, List.of(), published, pods, stored, host, usage, writes);
    }

    public Observation with(DeviceUsage inspection) {
        return new Observation(
                now, freshId, node, spec, unknownInSpec, published, pods, stored, host, inspection, writes);
    }

    Observation with(Host other) {
        return new Observation(now, freshId, node, spec, unknownInSpec, published, pods, stored, other, usage, writes);
    }

    Observation unassigned() {
        return new Observation(
                now, freshId, node, GpuNodeSpec.UNASSIGNED, List.of(), published, pods, stored, host, usage, writes);
    }

    AgentCheckpoint checkpoint() {
        return stored.readable().orElseGet(() -> AgentCheckpoint.standIn(published, retry()));
    }

    @Nullable
    String retry() {
        return node.annotations().get(WellKnownKeys.RETRY);
    }

    NodeClusterState cluster() {
        return NodeClusterState.of(node, pods);
    }

    NodeReadiness service(ResolvedTarget target) {
        return new NodeReadiness(where(), target, host, cluster());
    }

    String where() {
        return "node " + node.name();
    }
}
