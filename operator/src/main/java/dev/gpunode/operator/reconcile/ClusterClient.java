package dev.gpunode.operator.reconcile;

import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.GpuNodeStatus;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicyStatus;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.history.Revision;
import dev.gpunode.core.kubevirt.KubeVirtPatch;
import dev.gpunode.core.operand.Operand;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Live reads and writes. A write is conditional on the version of the object that it is given, and returns what the server then
 * holds. A failure is a {@code KubernetesClientException} with the server's code: 409 for a lost race, 404 for an object that is gone.
 */
public interface ClusterClient {
    Optional<NodeView> node(String name);

    boolean hasNodeLabelled(String key, String value);

    NodeView patch(NodeView node, NodeChange change);

    @Nullable
    GpuNode gpuNode(String name);

    /** The resourceVersion of every GpuNode, by name. */
    Map<String, String> gpuNodeVersions();

    /** Creates the GpuNode if there is none, and makes the Node its owner. */
    GpuNode writeSpec(NodeView node, @Nullable GpuNode existing, GpuNodeSpec spec);

    GpuNode writeStatus(GpuNode gpuNode, GpuNodeStatus status);

    void writeStatus(GpuNodePolicy policy, GpuNodePolicyStatus status);

    void writeFinalizers(GpuNodePolicy policy, List<String> finalizers);

    /** The merge patch carries its own condition. */
    void edit(KubeVirtPatch edit);

    void delete(GpuNode gpuNode);

    /** With their claims looked up. */
    List<PodView> pods(String node);

    /** Why these pods could not all be evicted now, by the uid of each that is in the way. It changes nothing. */
    Map<String, String> dryRunEvictions(String node, List<PodView> pods);

    /** Stops at the first refusal, and returns its cause by the pod's uid. */
    Map<String, String> evict(String node, List<PodView> pods);

    /** Writes only if the agents' DaemonSet is absent or was made from other settings. */
    void ensureAgentSet();

    PreflightClient trials();

    Optional<OperandDaemonSet> operandSet(String name);

    /** With the RuntimeClasses that it needs. */
    void createOperandSet(Operand operand);

    /** Makes the DaemonSet pull from the present mirror, which under OnDelete restarts nothing. */
    void updateOperandSet(Operand operand);

    /** Conditional on its version, and orphans a pod that its status does not show yet. */
    void delete(OperandDaemonSet set);

    /** Of every policy, deleted ones included. */
    List<Revision> revisions();

    Revision create(Revision revision);

    Revision writeOutcome(Revision revision);

    /** One that is gone already is no failure. */
    void deleteRevision(Revision revision);
}
