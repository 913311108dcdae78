package dev.gpunode.operator.reconcile;

import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.fleet.PolicyMatch;
import dev.gpunode.core.health.HealthBreaker;
import dev.gpunode.core.kubevirt.KubeVirt;
import dev.gpunode.core.policy.ConfigMapDigest;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The cluster as the informers have delivered it. Reading costs no request. Each kind may lag behind by any amount.
 * Callers must not modify the objects.
 */
public interface ClusterCache {
    Optional<NodeView> node(String name);

    Collection<NodeView> nodes();

    @Nullable
    GpuNode gpuNode(String name);

    Optional<GpuNodePolicy> policy(String name);

    List<GpuNodePolicy> policies();

    /** Returns the node's agent pod, and its pods that may use a GPU. */
    List<PodView> pods(String node);

    boolean isAgentReady(String node);

    Optional<OperandDaemonSet> operandSet(String name);

    StartingPods startingPods();

    /** Looks in the operator's namespace. */
    Optional<ConfigMapDigest> configMap(String name);

    /** Returns the names of the operator's own copies of ConfigMaps. */
    List<String> configMapCopies();

    /** Returns nothing if KubeVirt is not installed. */
    Optional<KubeVirt> kubeVirt();

    /** Tells a policy's nodes why its devices cannot be written to KubeVirt. Null clears the problem. */
    void putKubeVirtProblem(String policy, @Nullable String problem);

    /** Returns the nodes that any policy counts, with equal Ready nodes grouped. The named nodes are never grouped. */
    FleetSummary summary(Set<String> ungrouped);

    /** Returns the breaker of the node's policy. It is closed for a node without a fault, which it does not concern. */
    HealthBreaker breakerOf(ManagedNode node);

    /** Joins a node and its GpuNode with the policies that select it. */
    default ManagedNode join(NodeView node, @Nullable GpuNode gpuNode) {
        return new ManagedNode(node, gpuNode, PolicyMatch.of(node, policies()));
    }

    default ManagedNode managedNode(NodeView node) {
        return join(node, gpuNode(node.name()));
    }

    default Optional<ManagedNode> managedNode(String name) {
        return node(name).map(this::managedNode);
    }

    /** Returns every node, whether or not a policy selects it. The cost grows with the cluster. */
    default List<ManagedNode> fleet() {
        return nodes().stream().map(this::managedNode).toList();
    }
}
