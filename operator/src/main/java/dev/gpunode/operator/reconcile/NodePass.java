package dev.gpunode.operator.reconcile;

import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.fleet.PolicyMatch;
import dev.gpunode.core.node.NodeAction;
import dev.gpunode.core.node.NodeState;
import dev.gpunode.core.node.NodeStateMachine;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.time.Instant;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Carries out {@link NodeStateMachine} for one node. */
final class NodePass {
    private static final Logger LOG = LoggerFactory.getLogger(NodePass.class);
    private static final int MAX_ACTIONS = 16;

    private final ClusterCache cache;
    private final ClusterClient cluster;
    private final NodePreparer preparer;
    private final RevisionStore revisions;

    /** Losing this costs each node one more write. */
    private final Map<String, Instant> assignedAt = new ConcurrentHashMap<>();

    NodePass(ClusterCache cache, ClusterClient cluster, NodePreparer preparer, RevisionStore revisions) {
        this.revisions = revisions;
        this.cache = cache;
        this.cluster = cluster;
        this.preparer = preparer;
    }

    Optional<Instant> run(String name, Instant now) {
        var member = cache.node(name).map(cache::member).orElse(null);
        var assigned = assignedAt.computeIfPresent(
                name,
                (same, time) ->
                        member != null && now.isBefore(time.plus(NodeStateMachine.AGENT_ACK_TIMEOUT)) ? time : null);
        if (member == null) {
            return Optional.empty();
        }
        var state = new NodeState(
                now,
                member,
                cache.isAgentReady(name),
                cache.pods(name),
                false,
                null,
                cache.kubeVirt().orElse(null),
                assigned,
                null);
        var notStarting = preparer.whyNotStarting(member, now);
        var next = settle(withLastGood(notStarting.map(state::withNotStarting).orElse(state)), true);
        if (!cache.hasCurrentAgentSet() && new NodeStateMachine(state).wantsAgent()) {
            cluster.ensureAgentSet();
        }
        boolean refused = !preparer.keep(member, now)
                || notStarting
                        .filter(why -> why.reason() == Reason.OPERAND_REJECTED)
                        .isPresent();
        return Stream.of(next, refused ? now.plus(AdmissionChecks.ASK_AGAIN) : null)
                .filter(Objects::nonNull)
                .min(Instant::compareTo);
    }

    /** The cache only says whether anything needs doing. Whatever is done rests on a live read. */
    private @Nullable Instant settle(NodeState cached, boolean firstTry) {
        var first = new NodeStateMachine(cached).decide();
        if (first instanceof NodeAction.RequeueAfter rest) {
            return rest.until();
        }
        boolean isNew = firstTry
                && cached.member().gpuNode() == null
                && first instanceof NodeAction.WriteSpec
                && !cached.node().labels().containsKey(WellKnownKeys.AGENT_LABEL);
        try {
            // A new node needs no read: creating its GpuNode and labelling it both fail unless the cache was right.
            var state = isNew ? cached : live(cached);
            if (state == null) {
                return null;
            }
            for (int done = 0; done < MAX_ACTIONS; done++) {
                var action = new NodeStateMachine(state).decide();
                if (action instanceof NodeAction.RequeueAfter rest) {
                    return rest.until();
                }
                state = withLastGood(carryOut(action, state));
            }
        } catch (KubernetesClientException e) {
            if (ApiClients.isGone(e)) {
                return cached.now().plusSeconds(1);
            }
            if (!ApiClients.isConflict(e)) {
                throw e;
            }
            if (isNew) {
                return settle(cached, false);
            }
        }
        return cached.now();
    }

    private @Nullable NodeState live(NodeState cached) {
        var gpuNode = cluster.gpuNode(cached.node().name());
        return cluster.node(cached.node().name())
                .map(node -> withLastGood(cached.with(member(node, gpuNode))))
                .orElse(null);
    }

    private NodeState carryOut(NodeAction action, NodeState state) {
        var node = state.node();
        var gpuNode = state.member().gpuNode();
        if (action instanceof NodeAction.WriteSpec write) {
            if (!Objects.equals(state.member().spec().revision(), write.spec().revision())) {
                // No node is given a revision that could be forgotten.
                state.member().selection().policy().ifPresent(policy -> revisions.record(policy, state.now()));
            }
            var written = state.with(member(node, cluster.writeSpec(node, gpuNode, write.spec())));
            if (gpuNode == null
                    || Objects.equals(gpuNode.getSpec().revision(), write.spec().revision())) {
                return written;
            }
            assignedAt.put(node.name(), state.now());
            return written.justAssigned();
        } else if (action instanceof NodeAction.WriteStatus write && gpuNode != null) {
            return state.with(member(node, cluster.writeStatus(gpuNode, write.status())));
        } else if (action instanceof NodeAction.DeleteGpuNode && gpuNode != null) {
            cluster.delete(gpuNode);
            return state.with(member(node, null));
        } else if (action instanceof NodeAction.PatchNode patch) {
            var patched = cluster.patch(node, patch.change());
            LOG.info("Node {}: {}", node.name(), patch.purpose());
            return state.with(member(patched, gpuNode));
        } else if (action instanceof NodeAction.ListPods) {
            return state.withListed(cluster.pods(node.name()));
        } else if (action instanceof NodeAction.Evict evict) {
            return evict(evict, state);
        }
        throw new IllegalStateException("cannot carry out " + action);
    }

    private NodeState evict(NodeAction.Evict evict, NodeState state) {
        var name = state.node().name();
        var refusals = cluster.dryRunEvictions(name, evict.rehearsed());
        if (!refusals.isEmpty()) {
            return state.withRefusals(refusals);
        }
        var logged = evict.log() == null
                ? state
                : state.with(member(
                        cluster.patch(state.node(), evict.log()), state.member().gpuNode()));
        return logged.withRefusals(cluster.evict(name, evict.pods()));
    }

    private NodeState withLastGood(NodeState state) {
        return state.withLastGood(
                state.member().selection().policy().flatMap(revisions::lastGood).orElse(null));
    }

    private ManagedNode member(NodeView node, @Nullable GpuNode gpuNode) {
        return new ManagedNode(node, gpuNode, PolicyMatch.of(node, cache.policies()));
    }
}
