package dev.gpunode.operator.reconcile;

import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.Deferral;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.policy.Budget;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.rollout.RolloutQueue;
import dev.gpunode.core.rollout.RolloutScheduler;
import dev.gpunode.runtime.ApiClients;
import java.time.Instant;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Issues the grants of all policies. A grant lets one node be drained and changed, and takes one slot of the policy's
 * budget. {@link RolloutScheduler} decides which nodes get one, {@link DrainQueue} supplies their order, and
 * {@link NodePreparer} holds back the nodes that are not prepared.
 *
 * <p>A grant is written conditionally on the GpuNode version in the cache. The cache cannot show the grant until it has
 * a later version. Until then the node counts against the budget, even if the reply to the write was lost.
 */
public final class GrantIssuer {
    private static final Logger LOG = LoggerFactory.getLogger(GrantIssuer.class);

    private final ClusterCache cache;
    private final ClusterClient cluster;
    private final NodePreparer preparer;
    private final Supplier<String> ids;
    private final @Nullable Budget fleetLimit;

    /** The grants that the cache may not show yet, by node. */
    private final Map<String, SentGrant> unconfirmed = new HashMap<>();

    private final Map<String, DrainQueue> queues = new HashMap<>();
    private boolean caughtUp;

    /** @param answered whether the API server has replied. If it has not, the grant is sent again */
    private record SentGrant(String onVersion, boolean answered) {}

    /** @param fleetLimit the maxUnavailable of all policies together, if there is one */
    public GrantIssuer(
            ClusterCache cache,
            ClusterClient cluster,
            NodePreparer preparer,
            Supplier<String> ids,
            @Nullable Budget fleetLimit) {
        this.fleetLimit = fleetLimit;
        this.cache = cache;
        this.cluster = cluster;
        this.preparer = preparer;
        this.ids = ids;
    }

    /**
     * Gives each of the policy's requesting nodes a grant, or a deferral that says why it must wait. Returns when to do
     * so again if no event comes first. The fleet is read under the lock, so that all policies see each other's grants.
     */
    public synchronized Optional<Instant> answerRequests(GpuNodePolicy policy, Instant now) {
        var fleet = readFleet();
        var next = new NextReconcile(now);
        var preparation = preparer.begin(policy, fleet.under(policy).size(), next, now);
        var queued = schedule(policy, fleet, preparation, now);
        if (!caughtUp && !queued.schedule().granted().isEmpty()) {
            fleet = FleetSummary.of(cache.fleet());
            catchUp(versionsOf(fleet));
            queued = schedule(policy, fleet, preparation, now);
        }
        // A node keeps its slot until the node that would take it over has pulled its images.
        var yielding = preparation.isPulling() ? Set.<String>of() : queued.yielding();
        var schedule = preparation.holdBackUnprepared(queued.schedule());

        for (var node : schedule.granted()) {
            grant(policy, node, RolloutScheduler.startsSoak(node, policy, fleet), now);
        }
        schedule.refused().forEach(refusal -> defer(refusal.node(), new Deferral(refusal.reason(), null)));
        fleet.under(policy).members().forEach(node -> askToYield(node, yielding.contains(node.name())));
        next.add(queued.next());
        return next.time();
    }

    /** Writes a grant from {@link ReapplyGrantIssuer}, or a deferral if the fleet's budget has no slot for the node. */
    synchronized void grantWithoutPolicy(ManagedNode node, GpuNodeSpec granted, Instant now) {
        fleetRefusal(node, now)
                .ifPresentOrElse(why -> defer(node, new Deferral(why, null)), () -> send(node, () -> granted));
    }

    private Optional<StatusReason> fleetRefusal(ManagedNode node, Instant now) {
        if (fleetLimit == null) {
            return Optional.empty();
        }
        if (!caughtUp) {
            catchUp(versionsOf(FleetSummary.of(cache.fleet())));
        }
        var fleet = readFleet();
        return RolloutScheduler.fleetRefusal(node, fleet, fleetLimit, unconfirmed.keySet(), now);
    }

    /** Also forgets the sent grants that the cache has caught up with. */
    private FleetSummary readFleet() {
        var fleet = cache.summary(unconfirmed.keySet());
        var versions = versionsOf(fleet);
        unconfirmed.entrySet().removeIf(sent -> !isStillUnconfirmed(sent.getValue(), versions.get(sent.getKey())));
        return fleet;
    }

    /**
     * A grant counts against the budget for as long as the cache is too old to show it.
     *
     * @implNote Rule: count-own-grants
     */
    private static boolean isStillUnconfirmed(SentGrant sent, @Nullable String cachedVersion) {
        return sent.onVersion().equals(cachedVersion);
    }

    private DrainQueue.Result schedule(
            GpuNodePolicy policy, FleetSummary fleet, NodePreparer.Round preparation, Instant now) {
        queues.keySet().removeIf(name -> cache.policy(name).isEmpty());
        var queue = queues.get(policy.name());
        if (queue == null || !queue.isFor(policy)) {
            queue = new DrainQueue(cache, cluster, policy.revision(), now);
            queues.put(policy.name(), queue);
        }
        var sent = Set.copyOf(unconfirmed.keySet());
        var nodes = fleet.under(policy).members();
        return queue.arrange(
                policy,
                nodes,
                order -> RolloutScheduler.schedule(policy, fleet, fleetLimit, sent, order, preparation::failure, now),
                now);
    }

    /** The cache may lack an earlier leader's grants. Every node whose cached version is old counts as granted. */
    private void catchUp(Map<String, String> cachedVersions) {
        cluster.gpuNodeVersions().forEach((name, live) -> {
            var cached = cachedVersions.get(name);
            if (cached != null && !cached.equals(live)) {
                unconfirmed.put(name, new SentGrant(cached, true));
            }
        });
        caughtUp = true;
    }

    private void grant(GpuNodePolicy policy, ManagedNode node, boolean startsSoak, Instant now) {
        var deadline = policy.getSpec().rollout().drainTimeout().after(now);
        send(node, () -> {
            var grant = Grant.issue(ids.get(), policy.name(), node.request().orElseThrow(), deadline);
            return node.spec().withGrant(startsSoak ? grant.forCanary() : grant);
        });
    }

    private void send(ManagedNode node, Supplier<GpuNodeSpec> granted) {
        var answered = new SentGrant(versionOf(node), true);
        if (answered.equals(unconfirmed.get(node.name()))) {
            return;
        }
        var spec = granted.get();
        var grant = Objects.requireNonNull(spec.grant());
        unconfirmed.put(node.name(), new SentGrant(versionOf(node), false));
        if (write(node, spec)) {
            LOG.info(
                    "Node {}: grant {} for revision {}",
                    node.name(),
                    grant.id(),
                    grant.scope().revision());
        }
        unconfirmed.put(node.name(), answered);
    }

    /** A grant that got no reply may still arrive. Only a change of the spec makes sure that it cannot. */
    synchronized void defer(ManagedNode node, Deferral deferral) {
        var sent = unconfirmed.get(node.name());
        if (!deferral.equals(node.spec().deferral())) {
            write(node, node.spec().withDeferralInsteadOfGrant(deferral));
        } else if (sent != null && !sent.answered()) {
            write(node, node.spec().withGrant(null));
        }
    }

    /**
     * Asks a node to give up its grant, or withdraws that request. The node's own reconcile removes the grant, so that
     * it never disappears during an eviction.
     */
    private void askToYield(ManagedNode node, boolean shouldYield) {
        var spec = node.spec();
        var deferral = spec.deferral();
        if (spec.grant() == null) {
            return;
        }
        if (shouldYield && deferral == null) {
            write(node, spec.askedToYield(new Deferral(RolloutQueue.gaveWay(node), null)));
        } else if (!shouldYield && deferral != null && !deferral.followsLoss()) {
            write(node, spec.withGrant(spec.grant()));
        }
    }

    private boolean write(ManagedNode node, GpuNodeSpec spec) {
        return ApiClients.writeUnlessStale(() -> cluster.writeSpec(node.node(), node.gpuNode(), spec));
    }

    private static Map<String, String> versionsOf(FleetSummary fleet) {
        return fleet.members().stream().collect(Collectors.toMap(ManagedNode::name, GrantIssuer::versionOf));
    }

    private static String versionOf(ManagedNode node) {
        return node.gpuNode() == null ? "" : node.gpuNode().getMetadata().getResourceVersion();
    }
}
