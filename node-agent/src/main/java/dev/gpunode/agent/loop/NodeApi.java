package dev.gpunode.agent.loop;

import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The API server, as far as one agent sees it: its Node, its GpuNode and its node's pods. */
public interface NodeApi {
    /** The operator creates the GpuNode, so it may not be there yet. */
    record View(NodeView node, @Nullable GpuNode gpuNode, List<PodView> pods) {
        List<String> unknownInSpec() {
            return gpuNode == null ? List.of() : gpuNode.unknowns().inSpec();
        }

        @Nullable
        AgentReport published() {
            return gpuNode == null ? null : gpuNode.getStatus().report();
        }
    }

    /** The operator's conditions are no input to any decision. */
    static boolean matters(GpuNode before, GpuNode after) {
        return !before.getSpec().equals(after.getSpec())
                || !before.unknowns().inSpec().equals(after.unknowns().inSpec())
                || !Objects.equals(
                        before.getStatus().report(), after.getStatus().report());
    }

    /** Returns once the caches are filled. A watch that breaks later is re-established, however long that takes. */
    void watch(Runnable onChange);

    /** Costs no request, and may be stale. Empty while the Node does not exist. */
    Optional<View> cached();

    /** Its pods are still the cache's. */
    Optional<View> live();

    List<PodView> livePods();

    /** Conditional on the version of the Node that was read. */
    void patch(NodeView node, NodeChange change);

    /** Fails as {@link #patch} would, and changes nothing. */
    void dryRun(NodeView node, NodeChange change);

    /** Conditional on the version that the GpuNode carries. */
    void updateStatus(GpuNode gpuNode);
}
