package dev.gpunode.operator.reconcile;

import dev.gpunode.api.node.Deferral;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.rollout.RolloutQueue;
import dev.gpunode.core.rollout.RolloutScheduler;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The fleet's one source of grants.
 *
 * <p>A grant is written conditionally on the GpuNode version in the cache. Until the cache moves past that version it
 * cannot show the grant, so the node counts against the budget meanwhile, even if the reply was lost.
 */
final class GrantIssuer {
    private static final Logger LOG = LoggerFactory.getLogger(GrantIssuer.class);

    private final ClusterCache cache;
    private final ClusterClient cluster;
    private final NodePreparer preparer;
    private final Supplier<String> ids;
    private final Map<String, Sent> sent = new HashMap<>();

    private final Map<String, DrainQueue> lineups = new HashMap<>();

    private boolean caughtUp;

    private record Sent(String onVersion, boolean answered) {}

    GrantIssuer(ClusterCache cache, ClusterClient cluster, NodePreparer preparer, Supplier<String> ids) {
        this.preparer = preparer;
        this.cache = cache;
        this.cluster = cluster;
        this.ids = ids;
    }

    /** The fleet is read inside the lock, so that two policies never decide on different pictures of it. Returns when to serve the policy again if no event comes first. */
    synchronized Optional<Instant> serve(GpuNodePolicy policy, Instant now) {
        var fleet = cache.roll(sent.keySet());
        var versions = versionsOf(fleet);
        sent.entrySet().removeIf(grant -> !grant.getValue().onVersion.equals(versions.get(grant.getKey())));
        var round = preparer.round(
                policy,
                policy.getSpec()
                        .rollout()
                        .maxUnavailable()
                        .outOf(fleet.under(policy).size()),
                now);
        var lineup = arrange(policy, fleet, round, now);
        if (!caughtUp && !lineup.turns().granted().isEmpty()) {
            fleet = FleetSummary.of(cache.fleet());
            catchUp(versionsOf(fleet));
            lineup = arrange(policy, fleet, round, now);
        }
        var own = fleet.under(policy);
        // A node that holds a slot keeps it until another is ready to use it.
        boolean pulling = round.isPulling();
        var turns = round.finish(lineup.turns());
        for (var member : turns.granted()) {
            if (!new Sent(versionOf(member), true).equals(sent.get(member.name()))) {
                grant(policy, member, now);
            }
        }
        for (var refusal : turns.refused()) {
            var member = refusal.member();
            var deferral = new Deferral(refusal.why(), null);
            if (!deferral.equals(member.spec().deferral())) {
                write(member, member.spec().withDeferral(deferral));
            }
        }
        askToYield(own.members(), pulling ? Set.of() : lineup.yielding());
        return Stream.concat(lineup.again().stream(), round.nextLook().stream()).min(Instant::compareTo);
    }

    private DrainQueue.Result arrange(GpuNodePolicy policy, FleetSummary fleet, NodePreparer.Round round, Instant now) {
        lineups.keySet()
                .retainAll(Set.copyOf(
                        cache.policies().stream().map(GpuNodePolicy::name).toList()));
        var unconfirmed = Set.copyOf(sent.keySet());
        return lineups.compute(
                        policy.name(),
                        (name, known) -> known != null && known.isFor(policy)
                                ? known
                                : new DrainQueue(cache, cluster, policy.revision(), now))
                .arrange(
                        policy,
                        fleet.under(policy).members(),
                        line -> RolloutScheduler.of(policy, fleet, unconfirmed, line, round::failure, now),
                        now);
    }

    /** The node's own pass gives the grant up, so that it is never taken from under an eviction. */
    private void askToYield(List<ManagedNode> members, Set<String> yielding) {
        for (var member : members) {
            var spec = member.spec();
            boolean yields = yielding.contains(member.name());
            if (spec.grant() != null
                    && yields != (spec.deferral() != null)
                    && (spec.deferral() == null || !spec.deferral().followsLoss())) {
                write(
                        member,
                        yields
                                ? spec.askedToYield(new Deferral(RolloutQueue.gaveWay(member), null))
                                : spec.withGrant(spec.grant()));
            }
        }
    }

    /** An earlier leader's grants may not have reached the cache. Any node that it is behind on counts until it moves. */
    private void catchUp(Map<String, String> cached) {
        cluster.gpuNodeVersions().forEach((name, live) -> {
            var version = cached.get(name);
            if (version != null && !version.equals(live)) {
                sent.put(name, new Sent(version, true));
            }
        });
        caughtUp = true;
    }

    private void grant(GpuNodePolicy policy, ManagedNode member, Instant now) {
        var grant = new Grant(
                ids.get(),
                policy.name(),
                member.request().orElseThrow(),
                policy.getSpec().rollout().drainTimeout().after(now),
                false);
        sent.put(member.name(), new Sent(versionOf(member), false));
        if (write(member, member.spec().withGrant(grant))) {
            LOG.info(
                    "Node {}: grant {} for revision {}",
                    member.name(),
                    grant.id(),
                    grant.scope().revision());
        }
        sent.put(member.name(), new Sent(versionOf(member), true));
    }

    /** After a conflict, the newer version's own event brings the next try. */
    private boolean write(ManagedNode member, GpuNodeSpec spec) {
        try {
            cluster.writeSpec(member.node(), member.gpuNode(), spec);
            return true;
        } catch (KubernetesClientException e) {
            if (ApiClients.isConflict(e) || ApiClients.isGone(e)) {
                return false;
            }
            throw e;
        }
    }

    private static Map<String, String> versionsOf(FleetSummary fleet) {
        return fleet.members().stream().collect(Collectors.toMap(ManagedNode::name, GrantIssuer::versionOf));
    }

    private static String versionOf(ManagedNode member) {
        return member.gpuNode() == null ? "" : member.gpuNode().getMetadata().getResourceVersion();
    }
}
