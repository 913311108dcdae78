package dev.gpunode.operator.reconcile;

import dev.gpunode.api.Names;
import dev.gpunode.api.Reason;
import dev.gpunode.core.cluster.NodeFacts;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.core.fleet.Member;
import dev.gpunode.core.fleet.Selection;
import dev.gpunode.core.node.NodeAction;
import dev.gpunode.core.node.NodeProtocol;
import dev.gpunode.core.node.NodeState;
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

/** Carries out {@link NodeProtocol} for one node. */
final class NodePass {
    private static final Logger LOG = LoggerFactory.getLogger(NodePass.class);
    private static final int MOST_ACTIONS = 16;

    private final Cache cache;
    private final Cluster cluster;
    private final Preparer preparer;
    private final Revisions revisions;

    /** Losing this costs each node one more write. */
    private final Map<String, Instant> assignedAt = new ConcurrentHashMap<>();

    NodePass(Cache cache, Cluster cluster, Preparer preparer, Revisions revisions) {
        this.revisions = revisions;
        this.cache = cache;
        this.cluster = cluster;
        this.preparer = preparer;
    }

    Optional<Instant> run(String name, Instant now) {
        var member = cache.node(name).map(cache::member).orElse(null);
        var assigned = assignedAt.computeIfPresent(
                name, (same, time) -> member != null && now.isBefore(time.plus(NodeProtocol.TO_ANSWER)) ? time : null);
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
        if (!cache.hasCurrentAgentSet() && new NodeProtocol(state).wantsAgent()) {
            cluster.ensureAgentSet();
        }
        boolean refused = !preparer.keep(member, now)
                || notStarting
                        .filter(why -> why.reason() == Reason.OPERAND_REJECTED)
                        .isPresent();
        return Stream.of(next, refused ? now.plus(Admissions.ASK_AGAIN) : null)
                .filter(Objects::nonNull)
                .min(Instant::compareTo);
    }

    /** The cache only says whether anything needs doing. Whatever is done rests on a live read. */
    private @Nullable Instant settle(NodeState cached, boolean firstTry) {
        var first = new NodeProtocol(cached).decide();
        if (first instanceof NodeAction.Rest rest) {
            return rest.until();
        }
        boolean isNew = firstTry
                && cached.member().gpuNode() == null
                && first instanceof NodeAction.WriteSpec
                && !cached.node().labels().containsKey(Names.AGENT_LABEL);
        try {
            // A new node needs no read: creating its GpuNode and labelling it both fail unless the cache was right.
            var state = isNew ? cached : live(cached);
            if (state == null) {
                return null;
            }
            for (int done = 0; done < MOST_ACTIONS; done++) {
                var action = new NodeProtocol(state).decide();
                if (action instanceof NodeAction.Rest rest) {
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

    private Member member(NodeFacts node, @Nullable GpuNode gpuNode) {
        return new Member(node, gpuNode, Selection.of(node, cache.policies()));
    }
}
