package dev.gpunode.core.node;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.Deferral;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.policy.Rollout;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.rollout.DrainOutlook;
import dev.gpunode.core.rollout.RolloutGate;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** The steps of the phase DRAINING: taint the node, evict its GPU pods, and clear the grant. A drain that fails releases the node. */
record DrainSteps(NodeState state, Grant grant, Drain drain) {
    private static final Duration EVICTION_RETRY = Duration.ofSeconds(5);
    private static final Duration MAX_BACK_OFF = Duration.ofMinutes(10);
    private static final Duration WINDOW_CHECK = Duration.ofMinutes(1);

    /** The scheduler's default maximum back-off. A replacement pod that can return to the node has done so by then. */
    private static final Duration RETURN_TIME = Duration.ofSeconds(10);

    /** No event tells that a pod without a device has gone. */
    private static final Duration POD_POLL = Duration.ofSeconds(1);

    private static final Duration SLOW_POD_POLL = Duration.ofSeconds(15);

    static DrainSteps of(NodeState state, Grant grant) {
        return new DrainSteps(state, grant, state.drain());
    }

    /** The cache decides only whether to wait. Every eviction, clearing and release rests on a list from the API server. */
    Optional<NodeAction> next() {

        var release = release();
        if (release.isPresent()) {
            return Optional.of(hasListedPods() ? release.get().next(state.member()) : new NodeAction.ListPods());
        }
        return drainOrClear();
    }

    /** Takes the next step of the drain, and never gives up. */
    Optional<NodeAction> drainOrClear() {

        if (!state.node().isTaintedBy(grant)) {
            return Taints.set(state.node(), Optional.of(grant.id()));
        }
        var pods = state.agentReady() && !state.pods().evictionsTried() ? drain.toEvict() : List.<PodView>of();
        if (pods.isEmpty() && !drain.isDone() && !drain.isUncertain()) {
            return Optional.empty();
        }
        if (!hasListedPods()) {
            return Optional.of(new NodeAction.ListPods());
        }
        var gone = tolerantPodsGone().orElse(null);
        if (gone != null && gone.latest().goneAt() == null) {
            var change = gone.seenGone(state.now()).write();
            return Optional.of(new NodeAction.PatchNode(change, "see whether the evicted pods come back"));
        }
        if (gone != null && returnDeadline().filter(state.now()::isBefore).isPresent()) {
            return Optional.empty();
        }
        if (!pods.isEmpty()) {
            return Optional.of(evict(pods));
        }
        boolean cleared = grant.cleared()
                && state.member().request().filter(grant::covers).isPresent();
        return drain.isDone() && !cleared ? Optional.of(clearGrant()) : Optional.empty();
    }

    /** The times at which to decide again if no event comes first. */
    List<Instant> deadlines() {
        var times = new ArrayList<>(List.of(deadline()));
        drain.changesAt().ifPresent(times::add);
        returnDeadline().ifPresent(times::add);
        if (drain.reboots() && !(drain.isDone() && grant.cleared())) {
            times.add(state.now().plus(drain.outlook().canGo() ? POD_POLL : SLOW_POD_POLL));
        }
        if (state.pods().evictionsTried()) {
            times.add(state.now().plus(EVICTION_RETRY));
        }
        if (rollout().filter(rollout -> !rollout.windows().isEmpty()).isPresent()) {
            times.add(state.now().plus(WINDOW_CHECK));
        }
        return times;
    }

    private boolean hasListedPods() {
        return state.pods().origin() == NodePods.Origin.API_SERVER;
    }

    private NodeAction evict(List<PodView> pods) {
        var log = EvictionLog.before(pods, state.member(), grant, state.now());
        boolean stored = drain.ownEvictions().equals(Optional.of(log));
        return new NodeAction.Evict(drain.evictable(), stored ? null : log.write(), pods);
    }

    private NodeAction clearGrant() {
        var cleared = grant.asCleared(
                state.member().request().orElseThrow(), state.now().plus(Release.JOURNAL_TIMEOUT));
        return new NodeAction.WriteSpec(state.member().spec().withGrant(cleared));
    }

    /**
     * Present if the drain is given up. Only evictions time out. A node that waits for a pod to finish keeps its taint until another
     * node needs the slot, or until its change would start outside a window.
     */
    private Optional<Release> release() {
        var managed = state.member();
        var outlook = drain.outlook();
        boolean evicted = drain.ownEvictions().isPresent();
        // Without a policy, nothing would ever ask a waiting node to yield its slot.
        boolean blocked =
                outlook.kind() == DrainOutlook.Kind.BLOCKED || (managed.policy().isEmpty() && !outlook.canGo());
        if (blocked && (!evicted || drain.limitReached().isPresent())) {
            var deferral = new Deferral(drain.reason(), state.now().plus(EVICTION_RETRY));
            return Optional.of(new Release(Release.Cause.DRAIN_BLOCKED, deferral));
        }
        var yielded = managed.spec().deferral();
        if (yielded != null && !outlook.canGo()) {
            return Optional.of(new Release(Release.Cause.SLOT_YIELDED, yielded));
        }
        if (!state.now().isAfter(deadline())) {
            return Optional.empty();
        }
        if (evicted) {
            boolean betweenRounds =
                    tolerantPodsGone().isPresent() && !drain.toEvict().isEmpty();
            return drain.isDone() || betweenRounds ? Optional.empty() : Optional.of(afterTimeout());
        }
        return managed.policy().stream()
                .flatMap(policy -> RolloutGate.asPublished(policy).obstacles(managed, state.now()).stream())
                .findFirst()
                .map(closed -> new Release(Release.Cause.WINDOW_CLOSED, new Deferral(closed, null)));
    }

    private Release afterTimeout() {
        var found = drain.reason();
        if (found.reason() == Reason.TRANSITIONING) {
            // Only the published condition still says why the API server refused the evictions.
            var published =
                    state.member().failing(Condition.READY).filter(ready -> ready.reason() == Reason.DRAIN_BLOCKED);
            found = published.orElse(StatusReason.of(Reason.DRAIN_BLOCKED, found.message()));
        }
        var message = found.message()
                + " The drain exceeded spec.rollout.drainTimeout. The node was released, and will be tried again later.";
        long timeout =
                rollout().map(rollout -> rollout.drainTimeout().seconds()).orElse(Long.MAX_VALUE);
        var notBefore = state.now().plusSeconds(Math.min(timeout, MAX_BACK_OFF.toSeconds()));
        return new Release(
                Release.Cause.DRAIN_TIMED_OUT, new Deferral(StatusReason.of(found.reason(), message), notBefore));
    }

    /** The log, if the last round evicted pods that tolerate the taint, and no such pod is on the node now. */
    private Optional<EvictionLog> tolerantPodsGone() {
        return drain.ownEvictions().filter(log -> log.latest().mayReturn() && !drain.hasTolerantPod());
    }

    private Optional<Instant> returnDeadline() {
        return drain.ownEvictions().map(log -> log.latest().goneAt()).map(gone -> gone.plus(RETURN_TIME));
    }

    /** Each round of evictions gets the whole timeout. */
    private Instant deadline() {
        var evictedAt = drain.ownEvictions().map(log -> log.latest().at());
        return rollout()
                .flatMap(rollout -> evictedAt.map(rollout.drainTimeout()::after))
                .orElse(grant.drainDeadline());
    }

    private Optional<Rollout> rollout() {
        return state.member().policy().map(policy -> policy.getSpec().rollout());
    }
}
