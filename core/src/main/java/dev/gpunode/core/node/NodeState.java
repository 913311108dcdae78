package dev.gpunode.core.node;

import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.health.HealthBreaker;
import dev.gpunode.core.kubevirt.KubeVirt;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The input of one decision about a node.
 *
 * @param assignedAt when this leader assigned a new revision to the node, if it did so recently
 * @param lastGood the last good revision of the node's policy
 * @param notStarting why an operand that the agent waits for does not start, if the kubelet or the API server gave a cause
 * @param breaker the breaker of the node's policy, if the cache shows that the node has a fault
 */
public record NodeState(
        Instant now,
        ManagedNode member,
        boolean agentReady,
        NodePods pods,
        @Nullable KubeVirt kubeVirt,
        @Nullable Instant assignedAt,
        @Nullable Assignment lastGood,
        @Nullable StatusReason notStarting,
        HealthBreaker breaker) {
    public NodeView node() {
        return member.node();
    }

    /** The state after a write or a new read of the node. The pods must then be listed again. */
    public NodeState with(ManagedNode changed) {
        return with(changed, new NodePods(pods.all(), NodePods.Origin.CACHE, pods.evictionsTried(), pods.refusals()));
    }

    /** The state after {@link NodeAction.ListPods}. */
    public NodeState withListed(List<PodView> live) {
        return with(member, new NodePods(live, NodePods.Origin.API_SERVER, pods.evictionsTried(), pods.refusals()));
    }

    /** The state after {@link NodeAction.Evict}. */
    public NodeState withRefusals(Map<String, String> refusals) {
        return with(member, new NodePods(pods.all(), pods.origin(), true, refusals));
    }

    /** The state after {@link NodeAction.ForceDelete}. */
    public NodeState without(PodView deleted) {
        var others = pods.all().stream().filter(pod -> !pod.equals(deleted)).toList();
        return with(member, new NodePods(others, pods.origin(), pods.evictionsTried(), pods.refusals()));
    }

    public NodeState at(Instant time) {
        return new NodeState(time, member, agentReady, pods, kubeVirt, assignedAt, lastGood, notStarting, breaker);
    }

    public NodeState justAssigned() {
        return new NodeState(now, member, agentReady, pods, kubeVirt, now, lastGood, notStarting, breaker);
    }

    public NodeState withLastGood(@Nullable Assignment good) {
        return new NodeState(now, member, agentReady, pods, kubeVirt, assignedAt, good, notStarting, breaker);
    }

    Drain drain() {
        return Drain.of(member, pods.all(), pods.refusals(), now);
    }

    private NodeState with(ManagedNode newMember, NodePods newPods) {
        return new NodeState(now, newMember, agentReady, newPods, kubeVirt, assignedAt, lastGood, notStarting, breaker);
    }
}
