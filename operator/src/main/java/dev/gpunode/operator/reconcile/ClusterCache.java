package dev.gpunode.operator.reconcile;

import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.fleet.PolicyMatch;
import dev.gpunode.core.kubevirt.KubeVirt;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What the watches have delivered. Each kind may lag by any amount, and asking costs no request. Nothing in it may be changed. */
public interface ClusterCache {
    Optional<NodeView> node(String name);

    Collection<NodeView> nodes();

    @Nullable
    GpuNode gpuNode(String name);

    List<GpuNodePolicy> policies();

    /** Those that use, or may use, a GPU. */
    List<PodView> pods(String node);

    boolean isAgentReady(String node);

    /** Whether the agents' DaemonSet exists, made from this operator's settings. */
    boolean hasCurrentAgentSet();

    Optional<OperandDaemonSet> operandSet(String name);

    StartingPods startingPods();

    /** Empty where KubeVirt is not installed. */
    Optional<KubeVirt> kubeVirt();

    /** Tells a policy's nodes why its entries cannot be written. Null says that they can. */
    void putKubeVirtTrouble(String policy, @Nullable String trouble);

    default ManagedNode member(NodeView node) {
        return new ManagedNode(node, gpuNode(node.name()), PolicyMatch.of(node, policies()));
    }

    /** The nodes that any policy counts. Those named are there in any case, and stand for no other. */
    default FleetSummary roll(Set<String> listed) {
        return FleetSummary.of(fleet());
    }

    /** Every node, whether or not a policy selects it. */
    default List<ManagedNode> fleet() {
        var policies = policies();
        return nodes().stream()
                .map(node -> new ManagedNode(node, gpuNode(node.name()), PolicyMatch.of(node, policies)))
                .toList();
    }
}
