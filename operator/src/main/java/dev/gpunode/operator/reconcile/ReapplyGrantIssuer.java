package dev.gpunode.operator.reconcile;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.Deferral;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.policy.Rollout;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.node.Drain;
import dev.gpunode.core.node.EvictionBlocker;
import dev.gpunode.core.node.NodeState;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Grants put-backs to the nodes that no policy governs, one node at a time. The last rollout settings of the policy that a node
 * had say which pods may be evicted, and when.
 */
final class ReapplyGrantIssuer {

    /** No policy's pass runs when the slot, a window or a disruption budget opens. */
    private static final Duration LOOK_AGAIN = Duration.ofSeconds(30);

    private final ClusterCache cache;
    private final ClusterClient cluster;
    private final RevisionStore revisions;
    private final Supplier<String> ids;

    ReapplyGrantIssuer(ClusterCache cache, ClusterClient cluster, RevisionStore revisions, Supplier<String> ids) {
        this.cache = cache;
        this.cluster = cluster;
        this.revisions = revisions;
        this.ids = ids;
    }

    /** Returns when to serve the node again if no event comes first. */
    Optional<Instant> serve(String name, Instant now) {
        var asking = cache.node(name)
                .map(cache::member)
                .filter(member -> isUngoverned(member) && member.requestsReapply() && !member.isInTransition())
                .filter(member ->
                        member.spec().policy() == null && member.skew().isEmpty() && cache.isAgentReady(name));
        asking.filter(member -> Optional.ofNullable(member.spec().deferral())
                        .map(Deferral::notBefore)
                        .filter(now::isBefore)
                        .isEmpty())
                .ifPresent(member -> answer(member, now));
        return asking.map(member -> now.plus(LOOK_AGAIN));
    }

    private synchronized void answer(ManagedNode member, Instant now) {
        var request = member.request().orElseThrow();
        var policy = member.report()
                .map(AgentReport::applied)
                .orElseThrow()
                .assignment()
                .policy();
        var rollout = revisions.rolloutOf(policy);
        var pods = cache.pods(member.name());
        var evictable = pods.stream()
                .filter(pod -> pod.isInScopeOf(request)
                        && rollout.filter(rules ->
                                        EvictionBlocker.of(pod, rules, now).isEmpty())
                                .isPresent())
                .toList();
        var deadline = rollout.map(rules -> rules.drainTimeout().after(now)).orElse(now.plus(LOOK_AGAIN));
        var granted = member.spec()
                .withDeferral(null)
                .withGrant(new Grant(
                        ids.get(),
                        policy,
                        request,
                        deadline,
                        false,
                        evictable.stream().map(PodView::uid).toList()));
        var drain = drain(member, granted, pods, null, now);
        var why = closed(member, rollout, now)
                .or(() -> obstacle(drain))
                .or(() -> noSlot(member))
                .or(() -> obstacle(
                        drain(member, granted, pods, cluster.dryRunEvictions(member.name(), drain.evictable()), now)));
        var spec = why.map(found -> member.spec().withDeferral(new Deferral(found, null)))
                .orElse(granted);
        try {
            if (!spec.equals(member.spec())) {
                cluster.writeSpec(member.node(), member.gpuNode(), spec);
            }
        } catch (KubernetesClientException e) {
            if (!ApiClients.isConflict(e) && !ApiClients.isGone(e)) {
                throw e;
            }
        }
    }

    private static Optional<StatusReason> closed(ManagedNode member, Optional<Rollout> rollout, Instant now) {
        var waits = "Node " + member.name() + " has no policy, and waits to be drained for a put-back: ";
        if (member.node().isHeld()) {
            return Optional.of(StatusReason.of(
                    Reason.SUSPENDED,
                    waits + "it is on hold. Release it with: kubectl annotate node " + member.name() + " "
                            + WellKnownKeys.HOLD + "-"));
        }
        return rollout.map(Rollout::windows)
                .filter(windows -> !windows.isEmpty() && windows.stream().noneMatch(window -> window.isOpen(now)))
                .map(windows -> StatusReason.of(
                        Reason.OUTSIDE_WINDOW,
                        waits + "no window of its last policy is open. Select it with a policy to go sooner."));
    }

    /** The cache may not show the last grant yet, so each node that could have it is read again. */
    private Optional<StatusReason> noSlot(ManagedNode member) {
        var others = cache.fleet().stream()
                .filter(other -> isUngoverned(other) && !other.name().equals(member.name()) && !other.isAgentLost())
                .toList();
        boolean taken = others.stream().anyMatch(other -> other.spec().grant() != null)
                || others.stream()
                        .anyMatch(other -> other.request().isPresent()
                                && Optional.ofNullable(cluster.gpuNode(other.name()))
                                        .map(live -> live.getSpec().grant())
                                        .isPresent());
        return taken
                ? Optional.of(StatusReason.of(
                        Reason.WAITING_FOR_BUDGET,
                        "Node " + member.name() + " waits its turn: nodes with no policy are drained one at a time."))
                : Optional.empty();
    }

    private static boolean isUngoverned(ManagedNode member) {
        return member.selection().winners().isEmpty();
    }

    private static Optional<StatusReason> obstacle(Drain drain) {
        var outlook = drain.outlook();
        return outlook.canGo() ? Optional.empty() : Optional.ofNullable(outlook.why());
    }

    /** The drain as it would be under that spec. */
    private static Drain drain(
            ManagedNode member,
            GpuNodeSpec spec,
            List<PodView> pods,
            @Nullable Map<String, String> refusals,
            Instant now) {
        GpuNode stored = Objects.requireNonNull(member.gpuNode());
        var granted = new ManagedNode(member.node(), stored.with(spec, stored.getStatus()), member.selection());
        return new Drain(new NodeState(now, granted, true, pods, false, refusals));
    }
}
