package dev.gpunode.cli.fleet;

import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.fleet.PolicyMatch;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;

/** One reading of the cluster, in name order. Its members are all Nodes, as a new policy may select any. */
public record ClusterSnapshot(List<GpuNodePolicy> policies, List<ManagedNode> members) {

    public static ClusterSnapshot of(
            Collection<GpuNodePolicy> policies, Collection<NodeView> nodes, Collection<GpuNode> gpuNodes) {
        var byName = gpuNodes.stream().collect(Collectors.toMap(GpuNode::name, gpuNode -> gpuNode));
        return new ClusterSnapshot(
                policies.stream()
                        .sorted(Comparator.comparing(GpuNodePolicy::name))
                        .toList(),
                nodes.stream()
                        .sorted(Comparator.comparing(NodeView::name))
                        .map(node -> new ManagedNode(node, byName.get(node.name()), PolicyMatch.of(node, policies)))
                        .toList());
    }

    /** The nodes that gpunode knows, or is about to. */
    public List<ManagedNode> gpuMembers() {
        return members.stream().filter(ClusterSnapshot::concernsUs).toList();
    }

    public List<ManagedNode> membersOf(GpuNodePolicy policy) {
        return members.stream()
                .filter(member -> member.selection().includes(policy))
                .toList();
    }

    public Optional<ManagedNode> member(String name) {
        return members.stream().filter(member -> member.name().equals(name)).findFirst();
    }

    public Optional<GpuNodePolicy> policy(String name) {
        return policies.stream().filter(policy -> policy.name().equals(name)).findFirst();
    }

    static boolean concernsUs(ManagedNode member) {
        return member.gpuNode() != null
                || !member.selection().winners().isEmpty()
                || PolicyMatch.isLabelledAsGpuNode(member.node());
    }

    /** Whether the policy's status describes its present spec. */
    static boolean isObserved(GpuNodePolicy policy) {
        return policy.getMetadata().getGeneration() == policy.getStatus().observedGeneration();
    }
}
