package dev.gpunode.core.node;

import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.kubevirt.KubeVirt;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * All that one decision about a node rests on.
 *
 * @param listed the pods come from an uncached list, made after the node was tainted
 * @param refusals why the API server refused each eviction; null until this pass has tried them
 * @param assignedAt when this leader gave the node a new revision, if that was lately
 * @param lastGood the last good revision of its policy, while the current one may not start
 * @param notStarting why an operand that the agent waits for does not start, where the kubelet or the API server has said so
 */
public record NodeState(
        Instant now,
        ManagedNode member,
        boolean agentReady,
        List<PodView> pods,
        boolean listed,
        @Nullable Map<String, String> refusals,
        @Nullable KubeVirt kubeVirt,
        @Nullable Instant assignedAt,
        @Nullable Assignment lastGood,
        @Nullable StatusReason notStarting) {
    public NodeState(
            Instant now,
            ManagedNode member,
            boolean agentReady,
            List<PodView> pods,
            boolean listed,
            @Nullable Map<String, String> refusals,
            @Nullable KubeVirt kubeVirt,
            @Nullable Instant assignedAt,
            @Nullable Assignment lastGood) {
        this(now, member, agentReady, pods, listed, refusals, kubeVirt, assignedAt, lastGood, null);
    }

    public NodeState(
            Instant now,
            ManagedNode member,
            boolean agentReady,
            List<PodView> pods,
            boolean listed,
            @Nullable Map<String, String> refusals) {
        this(now, member, agentReady, pods, listed, refusals, null, null, null);
    }

    public NodeView node() {
        return member.node();
    }

    public NodeState with(ManagedNode changed) {
        return new NodeState(
                now, changed, agentReady, pods, false, refusals, kubeVirt, assignedAt, lastGood, notStarting);
    }

    public NodeState withListed(List<PodView> live) {
        return new NodeState(
                now, member, agentReady, live, true, refusals, kubeVirt, assignedAt, lastGood, notStarting);
    }

    public NodeState withRefusals(Map<String, String> refused) {
        return new NodeState(
                now, member, agentReady, pods, listed, refused, kubeVirt, assignedAt, lastGood, notStarting);
    }

    public NodeState justAssigned() {
        return new NodeState(now, member, agentReady, pods, listed, refusals, kubeVirt, now, lastGood, notStarting);
    }

    public NodeState withLastGood(@Nullable Assignment good) {
        return new NodeState(now, member, agentReady, pods, listed, refusals, kubeVirt, assignedAt, good, notStarting);
    }

    public NodeState withNotStarting(StatusReason why) {
        return new NodeState(now, member, agentReady, pods, listed, refusals, kubeVirt, assignedAt, lastGood, why);
    }
}
