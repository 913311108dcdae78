package dev.gpunode.operator.controllers;

import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.node.NodeAction;
import dev.gpunode.core.node.NodePods;
import dev.gpunode.core.node.NodeState;
import dev.gpunode.core.node.NodeStateMachine;
import dev.gpunode.operator.reconcile.AdmissionChecks;
import dev.gpunode.operator.reconcile.ClusterCache;
import dev.gpunode.operator.reconcile.ClusterClient;
import dev.gpunode.operator.reconcile.NodePreparer;
import dev.gpunode.operator.reconcile.ReapplyGrantIssuer;
import dev.gpunode.operator.reconcile.RevisionStore;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.client.KubernetesClientException;
import io.javaoperatorsdk.operator.api.reconciler.Context;
import io.javaoperatorsdk.operator.api.reconciler.ControllerConfiguration;
import io.javaoperatorsdk.operator.api.reconciler.EventSourceContext;
import io.javaoperatorsdk.operator.api.reconciler.Reconciler;
import io.javaoperatorsdk.operator.api.reconciler.UpdateControl;
import io.javaoperatorsdk.operator.processing.event.source.EventSource;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Does the operator's part of a node's transition: it assigns the policy's revision, taints and drains the node after a
 * grant, and releases the node afterwards. It also writes the conditions of the GpuNode.
 *
 * <p>{@link NodeStateMachine} decides on one action at a time, and this class carries it out. The cache only tells
 * whether there is anything to do. Every action is based on a live read, and every write is conditional.
 */
@ControllerConfiguration(name = "node", generationAwareEventProcessing = false)
public final class NodeReconciler implements Reconciler<Node> {
    private static final Logger LOG = LoggerFactory.getLogger(NodeReconciler.class);

    /** After this many actions, the node goes back into the work queue. */
    private static final int MAX_ACTIONS = 16;

    private static final Duration LIST_AGAIN = Duration.ofSeconds(30);

    private final Informers informers;
    private final ClusterCache cache;
    private final ClusterClient cluster;
    private final RevisionStore revisions;
    private final NodePreparer preparer;
    private final ReapplyGrantIssuer reapplyGrants;
    private final ReconcileTimer timer;

    /** When each node got a new revision, if it was recently. After a restart, each such node needs one more write. */
    private final Map<String, Instant> assignedAt = new ConcurrentHashMap<>();

    NodeReconciler(
            Informers informers,
            ClusterCache cache,
            ClusterClient cluster,
            RevisionStore revisions,
            NodePreparer preparer,
            ReapplyGrantIssuer reapplyGrants,
            ReconcileTimer timer) {
        this.informers = informers;
        this.cache = cache;
        this.cluster = cluster;
        this.revisions = revisions;
        this.preparer = preparer;
        this.reapplyGrants = reapplyGrants;
        this.timer = timer;
    }

    @Override
    public List<EventSource<?, Node>> prepareEventSources(EventSourceContext<Node> context) {
        return List.of(
                informers.gpuNodes(context),
                informers.pods(context),
                informers.kubeVirt(context),
                informers.agents(context),
                informers.nodeTriggers());
    }

    @Override
    public UpdateControl<Node> reconcile(Node node, Context<Node> context) {
        var next = reconcileNode(
                node.getMetadata().getName(), () -> informers.agentDaemonSet().reconcile(node, context));
        return timer.reschedule(UpdateControl.noUpdate(), next);
    }

    /**
     * Returns when to reconcile the node again if no event comes first.
     *
     * @param ensureAgents reconciles the agents' DaemonSet
     */
    public Optional<Instant> reconcileNode(String name, Runnable ensureAgents) {
        var now = timer.now();
        var node = cache.managedNode(name).orElse(null);
        if (node == null) {
            assignedAt.remove(name);
            return Optional.empty();
        }
        var assigned = assignedAt.computeIfPresent(
                name, (same, time) -> now.isBefore(time.plus(NodeStateMachine.AGENT_ACK_TIMEOUT)) ? time : null);
        var notStarting = preparer.admission().whyNotStarting(node, now).orElse(null);
        var pods = NodePods.cached(cache.pods(name));
        var state = new NodeState(
                now,
                node,
                cache.isAgentReady(name),
                pods,
                cache.kubeVirt().orElse(null),
                assigned,
                null,
                notStarting,
                cache.breakerOf(node));

        var times = new ArrayList<Instant>();
        runStateMachine(withLastGood(state)).ifPresent(times::add);
        if (node.needsAgent()) {
            ensureAgents.run();
        }
        preparer.deleteUnneededPullPods(node, now);
        preparer.admission().ensurePresentOperands(node, now).ifPresent(times::add);
        if (notStarting != null && notStarting.reason() == Reason.OPERAND_REJECTED) {
            times.add(now.plus(AdmissionChecks.RECHECK_INTERVAL));
        }
        reapplyGrants.answerRequest(name, timer.now()).ifPresent(times::add);
        return times.stream().min(Instant::compareTo);
    }

    private Optional<Instant> runStateMachine(NodeState cached) {
        var first = new NodeStateMachine(cached).decide();
        if (first instanceof NodeAction.RequeueAfter idle) {
            return Optional.ofNullable(idle.until());
        }
        // A new node needs no live read: creating its GpuNode and labelling it both fail if the cache was wrong.
        boolean isNew = cached.member().gpuNode() == null
                && first instanceof NodeAction.WriteSpec
                && !cached.node().labels().containsKey(WellKnownKeys.AGENT_LABEL);
        return isNew
                ? retryIfStale(cached.now(), () -> act(cached), () -> actOnLiveState(cached))
                : actOnLiveState(cached);
    }

    private Optional<Instant> actOnLiveState(NodeState cached) {
        var name = cached.node().name();
        Supplier<Optional<Instant>> attempt = () -> {
            var gpuNode = cluster.gpuNode(name);
            return cluster.node(name).flatMap(node -> act(withLastGood(cached.with(cache.join(node, gpuNode)))));
        };
        return retryIfStale(cached.now(), attempt, () -> Optional.of(cached.now()));
    }

    private static Optional<Instant> retryIfStale(
            Instant now, Supplier<Optional<Instant>> attempt, Supplier<Optional<Instant>> onConflict) {
        try {
            return attempt.get();
        } catch (KubernetesClientException e) {
            if (ApiClients.isGone(e)) {
                return Optional.of(now.plusSeconds(1));
            }
            if (ApiClients.isConflict(e)) {
                return onConflict.get();
            }
            throw e;
        }
    }

    /** Decides and acts in turn, until there is nothing more to do. */
    private Optional<Instant> act(NodeState start) {
        var state = start;
        for (int done = 0; done < MAX_ACTIONS; done++) {
            var action = new NodeStateMachine(state).decide();
            if (action instanceof NodeAction.RequeueAfter idle) {
                var again = listedUncachedPod(start, state) ? state.now().plus(LIST_AGAIN) : null;
                return Stream.of(idle.until(), again).filter(Objects::nonNull).min(Instant::compareTo);
            }
            // A request can take long, and the next decision may start a wait.
            state = withLastGood(action.accept(new ActionRunner(state))).at(timer.now());
        }
        return Optional.of(start.now());
    }

    /** A watch that is listed again never shows a pod that has come and gone in between, so no event may tell that it has left. */
    private static boolean listedUncachedPod(NodeState cached, NodeState last) {
        var known = cached.pods().all().stream().map(PodView::uid).toList();
        return last.pods().all().stream().anyMatch(pod -> pod.use() != PodView.Use.NONE && !known.contains(pod.uid()));
    }

    private NodeState withLastGood(NodeState state) {
        return state.withLastGood(
                state.member().policy().flatMap(revisions::lastGood).orElse(null));
    }

    /** Carries out one action, and returns the state after it. */
    private final class ActionRunner implements NodeAction.Handler<NodeState> {
        private final NodeState state;
        private final NodeView node;
        private final @Nullable GpuNode gpuNode;

        ActionRunner(NodeState state) {
            this.state = state;
            this.node = state.node();
            this.gpuNode = state.member().gpuNode();
        }

        @Override
        public NodeState writeSpec(NodeAction.WriteSpec action) {
            boolean newRevision = !Objects.equals(
                    state.member().spec().revision(), action.spec().revision());
            if (newRevision) {
                // A revision is stored before any node gets it, so that it cannot be forgotten.
                state.member().policy().ifPresent(policy -> revisions.recordRevision(policy, state.now()));
            }
            var written = state.with(cache.join(node, cluster.writeSpec(node, gpuNode, action.spec())));
            if (gpuNode == null || !newRevision) {
                return written;
            }
            assignedAt.put(node.name(), state.now());
            return written.justAssigned();
        }

        @Override
        public NodeState writeStatus(NodeAction.WriteStatus action) {
            return state.with(cache.join(node, cluster.writeStatus(Objects.requireNonNull(gpuNode), action.status())));
        }

        @Override
        public NodeState deleteGpuNode() {
            cluster.delete(Objects.requireNonNull(gpuNode));
            return state.with(cache.join(node, null));
        }

        @Override
        public NodeState patchNode(NodeAction.PatchNode action) {
            var patched = patch(action.change());
            LOG.info("Node {}: {}", node.name(), action.purpose());
            return patched;
        }

        @Override
        public NodeState setGpuHealthy(NodeAction.SetGpuHealthy action) {
            return state.with(cache.join(cluster.setGpuHealthy(node, action.condition()), gpuNode));
        }

        @Override
        public NodeState removeResource(NodeAction.RemoveResource action) {
            return state.with(cache.join(cluster.removeResource(node, action.resource()), gpuNode));
        }

        @Override
        public NodeState taintDevices(NodeAction.TaintDevices action) {
            return patch(action.outcome(cluster.taintDevices(node, action.devices()), state.now()));
        }

        @Override
        public NodeState forceDelete(NodeAction.ForceDelete action) {
            cluster.forceDelete(node.name(), action.pod());
            return state.without(action.pod());
        }

        @Override
        public NodeState listPods() {
            return state.withListed(cluster.pods(node.name()));
        }

        @Override
        public NodeState evict(NodeAction.Evict action) {
            var refusals = cluster.dryRunEvictions(node.name(), action.dryRun());
            if (!refusals.isEmpty()) {
                return state.withRefusals(refusals);
            }
            var counted = action.log() == null ? state : patch(action.log());
            return counted.withRefusals(cluster.evict(node.name(), action.pods()));
        }

        @Override
        public NodeState requeueAfter(NodeAction.RequeueAfter action) {
            return state;
        }

        private NodeState patch(NodeChange change) {
            return state.with(cache.join(cluster.patch(node, change), gpuNode));
        }
    }
}
