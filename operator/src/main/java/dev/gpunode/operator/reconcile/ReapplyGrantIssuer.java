package dev.gpunode.operator.reconcile;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.Deferral;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.policy.Rollout;
import dev.gpunode.api.policy.Window;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.node.Drain;
import dev.gpunode.core.node.EvictionBlocker;
import dev.gpunode.core.rollout.RolloutGate;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Issues grants to nodes that have no policy and must be drained to reapply their last target. Only one such node has a
 * grant at a time. The last rollout settings of the node's former policy say which pods may be evicted, and when.
 * {@link GrantIssuer} writes the grant, so that it is checked against the fleet's budget together with those of the policies.
 */
public record ReapplyGrantIssuer(
        ClusterCache cache, ClusterClient cluster, RevisionStore revisions, GrantIssuer grants, Supplier<String> ids) {
    /** No event tells that the slot, a window or a disruption budget has opened. */
    private static final Duration RECHECK_INTERVAL = Duration.ofSeconds(30);

    /** Returns when to answer again if no event comes first. */
    public Optional<Instant> answerRequest(String name, Instant now) {
        var node = cache.managedNode(name).orElse(null);
        if (node == null || !isWaiting(node)) {
            return Optional.empty();
        }
        if (!node.isDeferred(now)) {
            answer(node, now);
        }
        return Optional.of(now.plus(RECHECK_INTERVAL));
    }

    private boolean isWaiting(ManagedNode node) {
        boolean canStart = !node.isInTransition() && node.skew().isEmpty() && cache.isAgentReady(node.name());
        return hasNoPolicy(node) && node.spec().policy() == null && node.requestsReapply() && canStart;
    }

    private synchronized void answer(ManagedNode node, Instant now) {
        var request = node.request().orElseThrow();
        var policy = node.applied().orElseThrow().assignment().policy();
        var rollout = revisions.rolloutOf(policy).orElse(null);
        var pods = request.reboots() ? cluster.pods(node.name()) : cache.pods(node.name());
        var evictable = pods.stream()
                .filter(pod -> rollout != null
                        && pod.isInScopeOf(request)
                        && EvictionBlocker.of(pod, rollout, now).isEmpty())
                .map(PodView::uid)
                .toList();
        var recheck = now.plus(RECHECK_INTERVAL);
        var deadline = rollout == null ? recheck : rollout.drainTimeout().after(now);
        var grant = new Grant(ids.get(), policy, request, deadline, false, evictable, null);
        var granted = node.spec().withDeferralInsteadOfGrant(null).withGrant(grant);

        var gpuNode = Objects.requireNonNull(node.gpuNode());
        var ifGranted = new ManagedNode(node.node(), gpuNode.with(granted, gpuNode.getStatus()), node.selection());
        var drain = Drain.of(ifGranted, pods, Map.of(), now);
        holdOrWindow(node, rollout, now)
                .or(() -> obstacle(drain))
                .or(() -> noSlot(node))
                .or(() -> obstacle(
                        Drain.of(ifGranted, pods, cluster.dryRunEvictions(node.name(), drain.evictable()), now)))
                .ifPresentOrElse(
                        why -> grants.defer(node, new Deferral(why, null)),
                        () -> grants.grantWithoutPolicy(node, granted, now));
    }

    private static Optional<StatusReason> holdOrWindow(ManagedNode node, @Nullable Rollout rollout, Instant now) {
        if (node.node().isHeld()) {
            return Optional.of(RolloutGate.onHold(node.node()));
        }
        var windows = rollout == null ? List.<Window>of() : rollout.windows();
        if (windows.isEmpty() || windows.stream().anyMatch(window -> window.isOpen(now))) {
            return Optional.empty();
        }
        return Optional.of(StatusReason.of(Reason.OUTSIDE_WINDOW, """
                Node %s has no policy, and must be drained to reapply its last configuration, but no window of its \
                last policy is open. To start sooner, select the node with a policy.""".formatted(node.name())));
    }

    /** The cache may not show the last grant yet, so each node that could have it is read from the API server. */
    private Optional<StatusReason> noSlot(ManagedNode node) {
        var others = cache.fleet().stream()
                .filter(other -> hasNoPolicy(other) && !other.name().equals(node.name()) && !other.isAgentLost())
                .toList();
        if (others.stream().noneMatch(other -> other.spec().grant() != null)
                && others.stream().noneMatch(this::hasLiveGrant)) {
            return Optional.empty();
        }
        return Optional.of(StatusReason.of(
                Reason.WAITING_FOR_BUDGET,
                "Node " + node.name() + " waits its turn, because nodes with no policy are drained one at a time."));
    }

    private boolean hasLiveGrant(ManagedNode node) {
        var live = node.request().isPresent() ? cluster.gpuNode(node.name()) : null;
        return live != null && live.getSpec().grant() != null;
    }

    private static boolean hasNoPolicy(ManagedNode node) {
        return node.selection().winners().isEmpty();
    }

    private static Optional<StatusReason> obstacle(Drain drain) {
        var outlook = drain.outlook();
        return outlook.canGo() ? Optional.empty() : Optional.ofNullable(outlook.why());
    }
}
