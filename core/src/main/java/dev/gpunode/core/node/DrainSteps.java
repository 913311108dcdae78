package dev.gpunode.core.node;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.Deferral;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.Timespan;
import dev.gpunode.core.rollout.DrainOutlook;
import dev.gpunode.core.rollout.RolloutGate;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** Takes a grant that is still wanted from the taint to "cleared", or gives it up. The Node has no journal. */
record DrainSteps(NodeState state, GpuNodeSpec spec, Grant grant) {
    private static final Duration EVICTION_RETRY = Duration.ofSeconds(5);
    private static final Duration LONGEST_BACK_OFF = Duration.ofMinutes(10);
    private static final Duration WINDOW_CHECK = Duration.ofMinutes(1);

    /** The scheduler's longest back-off by default: a replacement that can land has done so by then. */
    private static final Duration TO_RETURN = Duration.ofSeconds(10);

    Optional<NodeAction> next() {
        var drain = drain();
        var node = state.node();
        var ending = ending();
        if (ending.isPresent()) {
            return state.pods().origin() == NodePods.Origin.API_SERVER
                    ? Taints.remove(node)
                            .or(() -> Optional.of(new NodeAction.WriteSpec(spec.withDeferral(ending.get()))))
                    : Optional.of(new NodeAction.ListPods());
        }
        if (!node.taintedBy().equals(Optional.of(grant.id()))) {
            return Optional.of(Taints.add(node, grant.id()));
        }
        var pods = drain.toEvict();
        boolean evict = state.agentReady()
                && state.pods().evictions() instanceof NodePods.Evictions.NotTried
                && !pods.isEmpty();
        if (!evict && !drain.isDone() && !drain.isUncertain()) {
            return Optional.empty();
        }
        if (!(state.pods().origin() == NodePods.Origin.API_SERVER)) {
            return Optional.of(new NodeAction.ListPods());
        }
        var watched = drain.ownEvictions().filter(log -> log.latest().mayReturn() && !drain.hasTolerantPod());
        if (watched.isPresent() && watched.get().latest().goneAt() == null) {
            return Optional.of(new NodeAction.PatchNode(
                    watched.get().seenGone(state.now()).write(), "see whether the evicted pods come back"));
        }
        if (watched.isPresent() && watchEndsAt().filter(state.now()::isBefore).isPresent()) {
            return Optional.empty();
        }
        if (evict) {
            var log = EvictionLog.before(pods, state.member(), grant, state.now());
            return Optional.of(new NodeAction.Evict(
                    drain.evictable(), drain.ownEvictions().equals(Optional.of(log)) ? null : log.write(), pods));
        }
        return drain.isDone()
                ? Optional.of(new NodeAction.WriteSpec(
                        spec.withGrant(grant.asCleared(state.now().plus(GrantExpiry.TO_BEGIN)))))
                : Optional.empty();
    }

    /** When to decide again, if no event comes first. */
    List<Instant> alarms() {
        var times = new ArrayList<>(List.of(deadline()));
        drain().changesAt().ifPresent(times::add);
        watchEndsAt().ifPresent(times::add);
        if (state.pods().evictions() instanceof NodePods.Evictions.Tried) {
            times.add(state.now().plus(EVICTION_RETRY));
        }
        if (policy().filter(policy -> !policy.getSpec().rollout().windows().isEmpty())
                .isPresent()) {
            times.add(state.now().plus(WINDOW_CHECK));
        }
        return times;
    }

    /**
     * Why the grant is given up. Only evictions time out. A node that is waited for keeps its taint until another needs the
     * slot, or until its change would start outside a window.
     */
    private Optional<Deferral> ending() {
        var drain = drain();
        var outlook = drain.outlook();
        boolean evicted = drain.ownEvictions().isPresent();
        // With no policy, nothing would ask a node that is waited for to give up its slot.
        boolean blocked = outlook.kind() == DrainOutlook.Kind.BLOCKED || (policy().isEmpty() && !outlook.canGo());
        if (blocked && (!evicted || drain.limitReached().isPresent())) {
            return Optional.of(new Deferral(drain.reason(), state.now().plus(EVICTION_RETRY)));
        }
        if (spec.deferral() != null && !outlook.canGo()) {
            return Optional.of(spec.deferral());
        }
        if (!state.now().isAfter(deadline())) {
            return Optional.empty();
        }
        if (evicted) {
            return drain.isDone() || isBetweenRounds() ? Optional.empty() : Optional.of(afterTimeout());
        }
        return policy().stream()
                .flatMap(policy -> RolloutGate.asPublished(policy).obstacles(state.member(), state.now()).stream())
                .findFirst()
                .map(closed -> new Deferral(closed, null));
    }

    /** The pods that tolerate the taint have gone, and the others are next. */
    private boolean isBetweenRounds() {
        return !drain().hasTolerantPod()
                && !drain().toEvict().isEmpty()
                && drain().ownEvictions()
                        .filter(log -> log.latest().mayReturn())
                        .isPresent();
    }

    private Instant deadline() {
        return drain().ownEvictions()
                .flatMap(log ->
                        timeout().map(timeout -> timeout.after(log.latest().at())))
                .orElse(grant.drainDeadline());
    }

    private Optional<Instant> watchEndsAt() {
        return drain().ownEvictions().map(log -> log.latest().goneAt()).map(gone -> gone.plus(TO_RETURN));
    }

    private Deferral afterTimeout() {
        var found = drain().reason();
        // Only the published condition still has the API server's reasons for refusing evictions.
        var message = state.member()
                .condition(Condition.READY)
                .filter(ready ->
                        found.reason() == Reason.TRANSITIONING && Reason.of(ready.reason()) == Reason.DRAIN_BLOCKED)
                .map(Condition::message)
                .orElse(found.message());
        var cause = StatusReason.of(
                found.reason() == Reason.TRANSITIONING ? Reason.DRAIN_BLOCKED : found.reason(),
                message
                        + " The drain ran past spec.rollout.drainTimeout, so the node was released, and is tried again later.");
        return new Deferral(
                cause,
                state.now()
                        .plusSeconds(Math.min(
                                timeout().map(Timespan::seconds).orElse(Long.MAX_VALUE),
                                LONGEST_BACK_OFF.toSeconds())));
    }

    private Optional<Timespan> timeout() {
        return policy().map(policy -> policy.getSpec().rollout().drainTimeout());
    }

    private Optional<GpuNodePolicy> policy() {
        return state.member().selection().policy();
    }

    private Drain drain() {
        return new Drain(state);
    }
}
