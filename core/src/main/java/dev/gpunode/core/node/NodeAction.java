package dev.gpunode.core.node;

import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.GpuNodeStatus;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.PodView;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The one thing to do next for a node. Every write is conditional on the object that was read. */
public sealed interface NodeAction {
    /** Creates the GpuNode if there is none, and makes the Node its owner. */
    record WriteSpec(GpuNodeSpec spec) implements NodeAction {}

    record WriteStatus(GpuNodeStatus status) implements NodeAction {}

    record DeleteGpuNode() implements NodeAction {}

    record PatchNode(NodeChange change, String purpose) implements NodeAction {}

    /** Decide again, with an uncached list of the node's pods. */
    record ListPods() implements NodeAction {}

    /**
     * A dry run, and only if it refuses nothing, the patch and then the evictions.
     *
     * @param rehearsed every pod that has to leave
     * @param log stores the count of evictions; null if that is up to date
     * @param pods those that leave now
     */
    record Evict(List<PodView> rehearsed, @Nullable NodeChange log, List<PodView> pods) implements NodeAction {}

    /** Nothing until the next event, or the given time. */
    record RequeueAfter(@Nullable Instant until) implements NodeAction {}
}
