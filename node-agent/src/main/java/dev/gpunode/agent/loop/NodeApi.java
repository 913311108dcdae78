package dev.gpunode.agent.loop;

import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.operand.OperandKind;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The part of the API server that one agent sees: its Node, its GpuNode and the pods on its node. */
public interface NodeApi {
    /** The operator creates the GpuNode, so it may not exist yet. */
    record View(NodeView node, @Nullable GpuNode gpuNode, List<PodView> pods) {
        /** Whether the node uses DRA or is asked to. Only then does the agent read ResourceSlices and ResourceClaims. */
        public boolean concernsDra() {
            var assignment = spec().assignment();
            var applied = published() == null ? null : published().applied();
            var journal = node.journal().readable();
            return (assignment != null && assignment.software().usesDra())
                    || node.labels().containsKey(OperandKind.DRA_DRIVER.revisionLabel())
                    || mayHaveLeftoversOfDra()
                    || Stream.of(Optional.ofNullable(applied), journal.map(Journal::from), journal.map(Journal::to))
                            .flatMap(Optional::stream)
                            .anyMatch(ResolvedTarget::usesDra);
        }

        /** A failed rollback can leave a DRA driver that no target names. Its ResourceSlices and its claims outlast its label. */
        private boolean mayHaveLeftoversOfDra() {
            var report = published();
            if (report == null
                    || report.history().stream()
                            .noneMatch(past -> past.outcome() == PastTransition.Outcome.ROLLBACK_FAILED)) {
                return false;
            }
            return pods.stream().anyMatch(PodView::mayClaimGpu)
                    || node.journal()
                            .readable()
                            .filter(journal -> journal.labels().containsKey(DeployLabels.DRA_PLUGIN))
                            .isPresent();
        }

        View withPods(List<PodView> otherPods) {
            return new View(node, gpuNode, otherPods);
        }

        GpuNodeSpec spec() {
            return gpuNode == null ? GpuNodeSpec.UNASSIGNED : gpuNode.getSpec();
        }

        List<String> unknownInSpec() {
            return gpuNode == null ? List.of() : gpuNode.unknowns().inSpec();
        }

        @Nullable
        AgentReport published() {
            return gpuNode == null ? null : gpuNode.getStatus().report();
        }
    }

    /** Whether an update of the GpuNode can change a decision. The operator's conditions cannot. */
    static boolean matters(GpuNode before, GpuNode after) {
        return !before.getSpec().equals(after.getSpec())
                || !before.unknowns().inSpec().equals(after.unknowns().inSpec())
                || !Objects.equals(
                        before.getStatus().report(), after.getStatus().report());
    }

    /** Returns once the caches are filled. A watch that breaks later is re-established, however long that takes. */
    void watch(Runnable onChange);

    /** Reads the caches, which may be stale. Returns empty while the Node does not exist. */
    Optional<View> cached();

    /** Reads the Node and the GpuNode from the API server. The pods still come from the cache. */
    Optional<View> live();

    List<PodView> livePods();

    /** Fails with a conflict if the Node has changed since it was read. */
    void patch(NodeView node, NodeChange change);

    /** Fails as {@link #patch} would, and changes nothing. */
    void dryRun(NodeView node, NodeChange change);

    /** Fails with a conflict if the GpuNode has changed since it was read. */
    void updateStatus(GpuNode gpuNode);
}
