package dev.gpunode.core.node;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.cluster.DeviceRequests;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.rollout.DrainOutlook;
import dev.gpunode.core.stored.Stored;
import java.time.Instant;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** The workloads that must leave a node before its grant is cleared, terminating ones included. */
public record Drain(NodeState state) {
    boolean isDone() {
        return workloads().findAny().isEmpty();
    }

    /** Whether a pod's claims have yet to be looked up. */
    public boolean isUncertain() {
        return workloads().anyMatch(pod -> pod.requests().claims() == DeviceRequests.Claims.UNREAD);
    }

    /** The pods that a dry run has to pass. None while any is held, as evicting the others would be in vain. */
    public List<PodView> evictable() {
        return outlook().canGo() ? running() : List.of();
    }

    /** None until those that are terminating have gone, as one of them may never go. */
    List<PodView> toEvict() {
        return outlook().canGo() && workloads().noneMatch(PodView::terminating) ? nextRound() : List.of();
    }

    public DrainOutlook outlook() {
        if (isDone()) {
            return DrainOutlook.IDLE;
        }
        var holds = workloads().flatMap(pod -> hold(pod).stream()).toList();
        if (holds.stream().anyMatch(hold -> !hold.awaited()) || (holds.isEmpty() && limit().isPresent())) {
            return new DrainOutlook(DrainOutlook.Kind.BLOCKED, finding());
        }
        return holds.isEmpty() && (ownEvictions().isPresent() || workloads().noneMatch(this::isSlowToStop))
                ? DrainOutlook.BUSY
                : new DrainOutlook(DrainOutlook.Kind.AWAITED, finding());
    }

    /** When the outlook may change with no event. */
    public Optional<Instant> changesAt() {
        return workloads()
                .flatMap(EvictionBlocker::turningPoints)
                .filter(state.now()::isBefore)
                .min(Instant::compareTo);
    }

    /** The log, if the node's present grant has evicted. */
    Optional<EvictionLog> ownEvictions() {
        var grant = state.member().spec().grant();
        return log().readable()
                .filter(log -> grant != null && log.latest().grant().equals(grant.id()));
    }

    /** The pods that would be evicted next, had the change not used up its evictions. */
    public List<PodView> pastTheLimit() {
        return limit().isPresent() ? nextRound() : List.of();
    }

    /** Present once the change may evict no more. */
    Optional<StatusReason> limit() {
        var node = state.node().name();
        var pods = nextRound();
        if (pods.isEmpty()) {
            return Optional.empty();
        }
        var log = log();
        if (log instanceof Stored.Unreadable<EvictionLog> bad) {
            return Optional.of(StatusReason.of(
                    Reason.DRAIN_BLOCKED,
                    "The count of evictions on node " + node + " " + bad.problem() + ", so pod " + Messages.some(pods)
                            + " stays. Remove it with: kubectl annotate node " + node + " " + WellKnownKeys.EVICTIONS
                            + "-"));
        }
        var cause = pods.get(0).eviction().toleratesTaint()
                ? "It tolerates the taint " + WellKnownKeys.TRANSITION_TAINT
                        + ", and such pods have come back after their eviction."
                        + " Remove that toleration, or move the pod."
                : "Pods were evicted " + EvictionLog.MOST
                        + " times for this change, and others took their place. Move the pod.";
        return log.readable()
                .filter(known -> !known.allows(pods))
                .map(known -> StatusReason.of(
                        Reason.DRAIN_BLOCKED,
                        "Pod " + Messages.some(pods) + " is not evicted from node " + node + ". " + cause
                                + " Or start the count again with: kubectl gpunode retry " + node));
    }

    StatusReason finding() {
        var node = state.node().name();
        var machines = running().stream()
                .filter(pod -> pod.use() == PodView.Use.VIRTUAL_MACHINE
                        && hold(pod).filter(EvictionBlocker::awaited).isPresent())
                .toList();
        if (!machines.isEmpty()) {
            return StatusReason.of(
                    Reason.WAITING_FOR_VIRTUAL_MACHINES,
                    "Node " + node + " runs VMs that use the GPUs, or may use them, in pod " + Messages.some(machines)
                            + ". Shut them down, or set spec.rollout.virtualMachines: Shutdown.");
        }
        // A message names only the first few, so those that need an admin come first.
        var held = workloads()
                .sorted(Comparator.comparing(
                        pod -> hold(pod).filter(EvictionBlocker::awaited).isPresent()))
                .flatMap(pod -> hold(pod)
                        .map(EvictionBlocker::why)
                        .or(() -> EvictionBlocker.finalizers(pod))
                        .map(why -> pod + " (" + why + ")")
                        .stream())
                .toList();
        if (!held.isEmpty()) {
            return StatusReason.of(
                    Reason.DRAIN_BLOCKED,
                    "Pod " + Messages.some(held) + " cannot leave node " + node
                            + ". Nothing is forced, and no other pod is evicted meanwhile: release or move it.");
        }
        var stopping = workloads().filter(PodView::terminating).toList();
        return limit().orElseGet(() -> StatusReason.of(
                Reason.TRANSITIONING,
                "Node " + node + " waits for pod " + Messages.some(stopping.isEmpty() ? running() : stopping)
                        + " to stop."));
    }

    /** Whether a pod that tolerates the taint is there, running or terminating. */
    boolean hasTolerantPod() {
        return workloads().anyMatch(pod -> pod.eviction().toleratesTaint());
    }

    /** Pods that tolerate the taint go first and alone: if they come back, the others have lost nothing. */
    private List<PodView> nextRound() {
        var tolerant = running().stream()
                .filter(pod -> pod.eviction().toleratesTaint())
                .toList();
        return tolerant.isEmpty() ? running() : tolerant;
    }

    private Optional<EvictionBlocker> hold(PodView pod) {
        return state.member()
                .selection()
                .policy()
                .map(policy -> EvictionBlocker.of(pod, policy.getSpec().rollout(), state.now()))
                .orElseGet(() -> holdWithoutAPolicy(pod))
                .or(() -> Optional.ofNullable(state.refusals())
                        .map(refusals -> refusals.get(pod.uid()))
                        .map(why -> new EvictionBlocker(false, why)));
    }

    private Optional<EvictionBlocker> holdWithoutAPolicy(PodView pod) {
        var grant = state.member().spec().grant();
        return pod.terminating()
                        || (grant != null
                                && grant.evictable() != null
                                && grant.evictable().contains(pod.uid()))
                ? Optional.empty()
                : Optional.of(new EvictionBlocker(true, "left to finish, as no policy governs the node"));
    }

    private boolean isSlowToStop(PodView pod) {
        var due = pod.eviction().dueAt();
        return due != null && state.now().isBefore(due.minus(EvictionBlocker.MARGIN));
    }

    private Stored<EvictionLog> log() {
        return EvictionLog.of(state.member());
    }

    private List<PodView> running() {
        return workloads().filter(pod -> !pod.terminating()).toList();
    }

    private Stream<PodView> workloads() {
        return state.member().request().stream()
                .flatMap(request -> state.pods().stream().filter(pod -> pod.isInScopeOf(request)));
    }
}
