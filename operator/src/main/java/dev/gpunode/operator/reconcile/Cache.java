package dev.gpunode.operator.reconcile;

import dev.gpunode.core.cluster.NodeFacts;
import dev.gpunode.core.cluster.PodFacts;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.fleet.Member;
import dev.gpunode.core.fleet.Roll;
import dev.gpunode.core.fleet.Selection;
import dev.gpunode.core.kubevirt.KubeVirt;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What the watches have delivered. Each kind may lag by any amount, and asking costs no request. Nothing in it may be changed. */
public interface Cache {
    Optional<NodeFacts> node(String name);

    Collection<NodeFacts> nodes();

    @Nullable
    GpuNode gpuNode(String name);

    List<GpuNodePolicy> policies();

    /** Those that use, or may use, a GPU. */
    List<PodFacts> pods(String node);

    boolean isAgentReady(String node);

    /** Whether the agents' DaemonSet exists, made from this operator's settings. */
    boolean hasCurrentAgentSet();

    Optional<OperandSet> operandSet(String name);

    StartingPods startingPods();

    /** Empty where KubeVirt is not installed. */
    Optional<KubeVirt> kubeVirt();

    /** Tells a policy's nodes why its entries cannot be written. Null says that they can. */
    void putKubeVirtTrouble(String policy, @Nullable String trouble);

    default Member member(NodeFacts node) {
        return new Member(node, gpuNode(node.name()), Selection.of(node, policies()));
    }

    /** The nodes that any policy counts. Those named are there in any case, and stand for no other. */
    default Roll roll(Set<String> listed) {
        return Roll.of(fleet());
    }

    /** Every node, whether or not a policy selects it. */
    default List<Member> fleet() {
        var policies = policies();
        return nodes().stream().map(node -> new Member(node, gpuNode(node.name()), Selection.of(node, policies))).toList();
    }
}
