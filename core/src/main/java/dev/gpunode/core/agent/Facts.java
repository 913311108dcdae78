package dev.gpunode.core.agent;

import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.Inspection;
import dev.gpunode.core.plan.Service;
import dev.gpunode.core.plan.Surroundings;
import dev.gpunode.api.Names;
import dev.gpunode.core.stored.Stored;
import dev.gpunode.core.cluster.NodeFacts;
import dev.gpunode.core.cluster.PodFacts;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.AppliedTarget;
import dev.gpunode.api.node.GpuNodeSpec;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * All that one decision rests on.
 *
 * @param freshId an id for a journal, should one be opened
 * @param unknownInSpec the fields and values of the spec that this release does not know
 * @param published the report that the GpuNode holds now
 * @param seen null until a decision asks for it
 */
public record Facts(
        Instant now,
        String freshId,
        NodeFacts node,
        GpuNodeSpec spec,
        List<String> unknownInSpec,
        @Nullable AgentReport published,
        List<PodFacts> pods,
        Stored<Mirror> stored,
        Host host,
        @Nullable Inspection seen,
        Writes writes) {

    /** With a spec that is wholly known. */
    public Facts(
            Instant now,
            String freshId,
            NodeFacts node,
            GpuNodeSpec spec,
            @Nullable AgentReport published,
            List<PodFacts> pods,
            Stored<Mirror> stored,
            Host host,
            @Nullable Inspection seen,
            Writes writes) {
        this(now, freshId, node, spec, List.of(), published, pods, stored, host, seen, writes);
    }

    public Facts with(Inspection inspection) {
        return new Facts(now, freshId, node, spec, unknownInSpec, published, pods, stored, host, inspection, writes);
    }

    Facts with(Host other) {
        return new Facts(now, freshId, node, spec, unknownInSpec, published, pods, stored, other, seen, writes);
    }

    Facts unassigned() {
        return new Facts(
                now, freshId, node, GpuNodeSpec.UNASSIGNED, List.of(), published, pods, stored, host, seen, writes);
    }

    Mirror mirror() {
        return stored.readable().orElseGet(() -> Mirror.standIn(published, retry()));
    }

    @Nullable
    String retry() {
        return node.annotations().get(Names.RETRY);
    }

    Surroundings cluster() {
        return Surroundings.of(node, pods);
    }

    Service service(AppliedTarget target) {
        return new Service(where(), target, host, cluster());
    }

    String where() {
        return "node " + node.name();
    }
}
