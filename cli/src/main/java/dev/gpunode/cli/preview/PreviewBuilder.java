package dev.gpunode.cli.preview;

import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.cli.preview.NodePreview.Outcome;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.fleet.PolicyMatch;
import dev.gpunode.core.policy.PolicyChanges;
import dev.gpunode.core.status.PolicyStatusBuilder;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Builds a preview by comparing the cluster with the cluster as it would be after some policies are applied.
 *
 * @param proposed the names of those policies
 */
public record PreviewBuilder(ClusterSnapshot before, ClusterSnapshot after, List<String> proposed, Instant now) {
    public static PreviewBuilder of(ClusterSnapshot cluster, List<GpuNodePolicy> applied, Instant now) {
        var policies = new TreeMap<String, GpuNodePolicy>();
        Stream.concat(cluster.policies().stream(), applied.stream())
                .forEach(policy -> policies.put(policy.name(), policy));
        var nodes = cluster.nodes().stream()
                .map(node ->
                        new ManagedNode(node.node(), node.gpuNode(), PolicyMatch.of(node.node(), policies.values())));
        var after = new ClusterSnapshot(List.copyOf(policies.values()), nodes.toList());
        // The assignment and the gate read a policy's status, so write it first, as the operator would.
        for (var policy : applied) {
            var memory =
                    cluster.policy(policy.name()).map(old -> old.getStatus().memory());
            memory.ifPresent(found -> policy.setStatus(policy.getStatus().with(found)));
            policy.setStatus(new PolicyStatusBuilder(policy, FleetSummary.of(after.nodesOf(policy))).status(now));
        }
        var names = applied.stream().map(GpuNodePolicy::name).sorted();
        return new PreviewBuilder(cluster, after, names.toList(), now);
    }

    /** The nodes that the policies would govern, tie for, or release. */
    public List<ManagedNode> affected() {
        var names = Stream.concat(before.nodes().stream(), after.nodes().stream())
                .filter(node ->
                        node.selection().winners().stream().anyMatch(policy -> proposed.contains(policy.name())))
                .map(ManagedNode::name)
                .collect(Collectors.toSet());
        return after.nodes().stream()
                .filter(node -> names.contains(node.name()))
                .toList();
    }

    /** The affected nodes that use DRA, or would. */
    public Set<String> concernedWithDra() {
        return affectedNames(node -> AllocationSwitch.usesDra(node) || AllocationSwitch.wouldUseDra(node));
    }

    /** The affected nodes that would switch to or from DRA. */
    public Set<String> switchingAllocation() {
        return affectedNames(node -> AllocationSwitch.usesDra(node) != AllocationSwitch.wouldUseDra(node));
    }

    private Set<String> affectedNames(Predicate<ManagedNode> condition) {
        return affected().stream().filter(condition).map(ManagedNode::name).collect(Collectors.toSet());
    }

    /** The first argument has the pods of the {@link #affected} nodes, by node. */
    public Preview build(Map<String, List<PodView>> pods, DraFacts dra) {
        var allocation = new AllocationSwitch(dra, after);
        var nodes = affected().stream()
                .map(node -> new NodePreviewBuilder(
                                node, pods.getOrDefault(node.name(), List.of()), before, allocation, now)
                        .build())
                .toList();
        var policies = after.policies().stream().filter(policy -> proposed.contains(policy.name()));
        return Preview.of(policies.map(policy -> summary(policy, nodes)).toList(), nodes);
    }

    private Preview.Policy summary(GpuNodePolicy policy, List<NodePreview> previews) {
        var spec = policy.resolvedSpec();
        var stored = before.policy(policy.name()).map(GpuNodePolicy::resolvedSpec);
        int size = after.nodesOf(policy).size();
        var changes = previews.stream().filter(preview -> preview.outcome() == Outcome.CHANGE);
        var changing = changes.map(NodePreview::node).collect(Collectors.toSet());
        var outranked = after.nodes().stream()
                .filter(node -> spec.nodeSelector().selects(node.node().labels()))
                .filter(node -> !node.selection().includes(policy));
        return new Preview.Policy(
                policy.name(),
                spec.revision(),
                stored.map(old -> old.revision()).orElse(null),
                size,
                spec.rollout().maxUnavailable().outOf(size),
                after.nodeNames(policy, node -> node.isDown() && !changing.contains(node.name())),
                outranked.map(ManagedNode::name).toList(),
                stored.map(old -> PolicyChanges.between(old, spec)).orElse(List.of()),
                spec.rollout().soakTime().orElse(null));
    }
}
