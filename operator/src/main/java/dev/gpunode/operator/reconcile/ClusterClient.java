package dev.gpunode.operator.reconcile;

import dev.gpunode.api.Condition;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.GpuNodeStatus;
import dev.gpunode.api.policy.ConfigMapCopy;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicyStatus;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.history.Revision;
import dev.gpunode.core.kubevirt.KubeVirtPatch;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.prepare.StartingPod;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.Quantity;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Live reads and writes. A write is conditional on the version of the object that it is given, and returns the stored
 * object. A failure is a {@code KubernetesClientException} with the server's code, such as 409 or 404.
 */
public interface ClusterClient {
    Optional<NodeView> node(String name);

    boolean hasNodeLabelled(String key, String value);

    /** Returns an empty map if the Node does not exist. */
    Map<String, Quantity> allocatable(String node);

    NodeView patch(NodeView node, NodeChange change);

    /** Writes the condition GpuHealthy, or removes it if it is null. The other conditions stay as they are. */
    NodeView setGpuHealthy(NodeView node, @Nullable Condition condition);

    /** Removes an extended resource from the status of the Node. */
    NodeView removeResource(NodeView node, String resource);

    /** Leaves the node with one DeviceTaintRule for each device and no other. Returns false if the cluster cannot have these rules, or refuses a request. */
    boolean taintDevices(NodeView node, List<String> devices);

    /** Creates the DeviceClasses, and the template of the claim check, unless they exist. */
    void ensureDraObjects();

    @Nullable
    GpuNode gpuNode(String name);

    /** Returns the resourceVersion of every GpuNode, by name. */
    Map<String, String> gpuNodeVersions();

    /** Creates the GpuNode if there is none, and makes the Node its owner. */
    GpuNode writeSpec(NodeView node, @Nullable GpuNode existing, GpuNodeSpec spec);

    GpuNode writeStatus(GpuNode gpuNode, GpuNodeStatus status);

    void writeStatus(GpuNodePolicy policy, GpuNodePolicyStatus status);

    void writeFinalizers(GpuNodePolicy policy, List<String> finalizers);

    /** The merge patch contains its own precondition. */
    void edit(KubeVirtPatch edit);

    void delete(GpuNode gpuNode);

    /** Conditional on the pod's uid. */
    void delete(StartingPod pod);

    /** Deletes a pod with no grace period, conditional on its uid. A pod outside the operator's namespace is left alone. */
    void forceDelete(String node, PodView pod);

    /** Orphans any pod that the DaemonSet's status does not show yet. */
    void delete(OperandDaemonSet set);

    /** Also reads the pods' ResourceClaims. */
    List<PodView> pods(String node);

    /** Returns why these pods could not all be evicted now, by the uid of each pod that blocks. It changes nothing. */
    Map<String, String> dryRunEvictions(String node, List<PodView> pods);

    /** Stops at the first refusal, and returns its cause by the pod's uid. */
    Map<String, String> evict(String node, List<PodView> pods);

    /** Creates the operand's pod as a dry run, which checks quotas, Pod Security and admission policies. */
    void dryRunPod(Operand operand);

    void createPullPod(Pod pod);

    Optional<OperandDaemonSet> operandSet(String name);

    /** Also creates the RuntimeClasses that the operand needs. */
    void createOperandSet(Operand operand);

    /** Updates the image registry, pull secrets, tolerations and pod options. No pod restarts, because the strategy is OnDelete. */
    void updateOperandSet(Operand operand);

    /** Returns false, and creates nothing, if the ConfigMap no longer has the contents that the copy is named for. */
    boolean copyConfigMap(ConfigMapCopy wanted);

    /** Succeeds if the ConfigMap does not exist. */
    void deleteConfigMap(String name);

    /** Returns the revisions of all policies, including deleted ones. */
    List<Revision> revisions();

    Revision create(Revision revision);

    Revision writeOutcome(Revision revision);

    /** Succeeds if the revision does not exist. */
    void deleteRevision(Revision revision);
}
