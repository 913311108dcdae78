package dev.gpunode.core.node;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.core.cluster.DeviceRequests;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.rollout.DrainOutlook;
import dev.gpunode.core.stored.Stored;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * The pods that must leave a node before its grant is cleared, and what prevents that.
 *
 * @param workloads the pods in the scope of the node's request, including those that are terminating
 * @param refusals why the API server refused an eviction, by the uid of the pod
 * @param log the evictions that the node's change has caused so far
 */
public record Drain(
        ManagedNode managed,
        List<PodView> workloads,
        Map<String, String> refusals,
        Stored<EvictionLog> log,
        Instant now) {
    static final Remedy SHUT_DOWN_VMS = Remedy.set("spec.rollout.virtualMachines", "Shutdown");

    public static Drain of(ManagedNode managed, List<PodView> pods, Map<String, String> refusals, Instant now) {
        var log = EvictionLog.of(managed);
        var ofReboot = managed.request().filter(DisruptionRequest::reboots).flatMap(reboot -> log.readable());
        var remaining = inScope(managed, pods).stream()
                .filter(pod -> ofReboot.filter(it -> it.isReplacement(pod)).isEmpty());
        return new Drain(managed, remaining.toList(), refusals, log, now);
    }

    /**
     * Every pod that may use a GPU of the request is drained.
     *
     * @implNote Rule: drain-scope
     */
    private static List<PodView> inScope(ManagedNode managed, List<PodView> pods) {
        var request = managed.request();
        return pods.stream()
                .filter(pod -> request.filter(pod::isInScopeOf).isPresent())
                .toList();
    }

    boolean isDone() {
        return workloads.isEmpty();
    }

    boolean reboots() {
        return managed.request().filter(DisruptionRequest::reboots).isPresent();
    }

    /** Whether only a list from the API server can tell the workloads. The cache has no ResourceClaims, and no pods without devices. */
    public boolean isUncertain() {
        return reboots() || workloads.stream().anyMatch(pod -> pod.requests().claims() == DeviceRequests.Claims.UNREAD);
    }

    /** The pods for the dry run. There are none while any pod is blocked, because evicting the others would not help. */
    public List<PodView> evictable() {
        return outlook().canGo() ? running() : List.of();
    }

    /** The pods to evict now. There are none while a pod is terminating, because that pod may never stop. */
    List<PodView> toEvict() {
        return outlook().canGo() && workloads.stream().noneMatch(PodView::terminating) ? nextRound() : List.of();
    }

    public DrainOutlook outlook() {
        if (isDone()) {
            return DrainOutlook.IDLE;
        }
        var blockers =
                workloads.stream().flatMap(pod -> blockerOf(pod).stream()).toList();
        if (!blockers.isEmpty()) {
            boolean mayFinish = blockers.stream().allMatch(EvictionBlocker::awaited);
            return new DrainOutlook(mayFinish ? DrainOutlook.Kind.AWAITED : DrainOutlook.Kind.BLOCKED, reason());
        }
        if (limitReached().isPresent()) {
            return new DrainOutlook(DrainOutlook.Kind.BLOCKED, reason());
        }
        boolean awaited = ownEvictions().isEmpty() && workloads.stream().anyMatch(this::isSlowToStop);
        return awaited ? new DrainOutlook(DrainOutlook.Kind.AWAITED, reason()) : DrainOutlook.BUSY;
    }

    /** The next time at which the outlook may change without an event. */
    public Optional<Instant> changesAt() {
        var times = workloads.stream().flatMap(EvictionBlocker::changeTimes);
        return times.filter(now::isBefore).min(Instant::compareTo);
    }

    /** The eviction log, if pods were evicted under the node's current grant. */
    Optional<EvictionLog> ownEvictions() {
        var grant = managed.spec().grant();
        return log.readable().filter(it -> grant != null && it.latest().grant().equals(grant.id()));
    }

    /** The pods that would be evicted next if the change had not reached its limit of evictions. */
    public List<PodView> pastTheLimit() {
        return limitReached().isPresent() ? nextRound() : List.of();
    }

    /** Present if the change may evict no more pods. */
    Optional<StatusReason> limitReached() {
        var pods = nextRound();
        return pods.isEmpty() ? Optional.empty() : EvictionLog.refusal(log, managed.name(), pods);
    }

    /** What the drain waits for. The reason is Transitioning if the pods only need time to stop. */
    StatusReason reason() {
        var machines = running().stream()
                .filter(pod -> pod.isVirtualMachine() && isAwaited(pod))
                .toList();
        if (!machines.isEmpty()) {
            var message = "Node " + managed.name()
                    + (reboots() ? " must reboot, and runs VMs in pod " : " runs VMs that may use its GPUs, in pod ")
                    + Messages.some(machines) + ". Shut them down, or set spec.rollout.virtualMachines: Shutdown.";
            return StatusReason.of(Reason.WAITING_FOR_VIRTUAL_MACHINES, message, SHUT_DOWN_VMS);
        }
        // The message names only a few pods, so those that need an admin come first.
        var blocked = new ArrayList<String>();
        var byUrgency = workloads.stream().sorted(Comparator.comparing(this::isAwaited));
        for (var pod : byUrgency.toList()) {
            var why = blockerOf(pod).map(EvictionBlocker::why).or(pod::heldBy);
            why.ifPresent(text -> blocked.add(pod + " (" + text + ")"));
        }
        if (!blocked.isEmpty()) {
            var message = "Pod " + Messages.some(blocked) + " cannot leave node " + managed.name()
                    + ", so no other pod is evicted. gpunode never forces a pod to stop. Unblock the pod or move it.";
            var remedies = workloads.stream().flatMap(pod -> blockerOf(pod).map(EvictionBlocker::remedy).stream());
            return new StatusReason(
                    Reason.DRAIN_BLOCKED, message, remedies.distinct().toList());
        }
        var stopping = workloads.stream().filter(PodView::terminating).toList();
        var pods = Messages.some(stopping.isEmpty() ? workloads : stopping);
        var message = "Node " + managed.name() + " waits for pod " + pods + " to stop.";
        return limitReached().orElse(StatusReason.of(Reason.TRANSITIONING, message));
    }

    /** Whether a pod that tolerates the taint is still running or terminating. */
    boolean hasTolerantPod() {
        return workloads.stream().anyMatch(pod -> pod.eviction().toleratesTaint());
    }

    /** Pods that tolerate the taint are evicted first and alone. If they come back, the other pods have lost nothing. */
    private List<PodView> nextRound() {
        var tolerant = new ArrayList<>(running());
        tolerant.removeIf(pod -> !pod.eviction().toleratesTaint());
        return tolerant.isEmpty() ? running() : tolerant;
    }

    private Optional<EvictionBlocker> blockerOf(PodView pod) {
        var policy = managed.policy().orElse(null);
        var blocker = policy == null
                ? EvictionBlocker.withoutPolicy(pod, managed.spec().grant())
                : EvictionBlocker.of(pod, policy.getSpec().rollout(), now);
        return blocker.or(() -> Optional.ofNullable(refusals.get(pod.uid())).map(EvictionBlocker::stuck));
    }

    private boolean isAwaited(PodView pod) {
        return blockerOf(pod).filter(EvictionBlocker::awaited).isPresent();
    }

    private boolean isSlowToStop(PodView pod) {
        var due = pod.eviction().dueAt();
        return due != null && now.isBefore(due.minus(EvictionBlocker.MARGIN));
    }

    private List<PodView> running() {
        return workloads.stream().filter(pod -> !pod.terminating()).toList();
    }
}
