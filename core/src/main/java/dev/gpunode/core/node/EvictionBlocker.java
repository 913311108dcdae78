package dev.gpunode.core.node;

import dev.gpunode.api.Remedy;
import dev.gpunode.api.WireNames;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.policy.Protection;
import dev.gpunode.api.policy.Rollout;
import dev.gpunode.core.cluster.PodView;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Why a pod that must leave a node is not evicted, or has not stopped. The operator and the kubectl plugin share these rules.
 *
 * @param awaited whether the pod may finish by itself
 * @param why a phrase that follows the name of the pod
 * @param remedy the change of the policy that allows the eviction, if there is one
 */
public record EvictionBlocker(
        boolean awaited, String why, @Nullable Remedy remedy) {
    /** A pod is about to stop this long before its grace period ends, and is stuck this long after it. */
    static final Duration MARGIN = Duration.ofMinutes(1);

    /** Looks only at the pod and the policy. Only the API server knows whether it would refuse the eviction. */
    public static Optional<EvictionBlocker> of(PodView pod, Rollout rollout, Instant now) {
        if (pod.terminating()) {
            return Optional.ofNullable(pod.eviction().dueAt())
                    .filter(due -> !now.isBefore(due.plus(MARGIN)))
                    .map(due -> stuck(pod.heldBy().orElse("still terminating after its grace period")));
        }
        if (pod.isVirtualMachine()) {
            return rollout.virtualMachines() == Rollout.MachineHandling.WAIT
                    ? awaiting("spec.rollout.virtualMachines is Wait", Drain.SHUT_DOWN_VMS)
                    : Optional.empty();
        }
        if (pod.isUnevictable()) {
            return Optional.of(stuck("a static pod, or its DaemonSet tolerates every taint"));
        }
        // The setting is for pods with devices. The other pods that a reboot drains may never finish.
        boolean hasDevices = pod.use() != PodView.Use.NONE || !pod.requests().isEmpty();
        if (rollout.pods() == Rollout.PodHandling.WAIT && hasDevices) {
            return awaiting("spec.rollout.pods is Wait", Remedy.edit("spec.rollout.pods"));
        }
        var kinds = pod.eviction().protectionsAt(now).stream()
                .filter(kind -> !rollout.alsoEvict().contains(kind))
                .toList();
        return kinds.isEmpty() ? Optional.empty() : awaiting(describe(kinds), Remedy.edit("spec.rollout.alsoEvict"));
    }

    /** On a node that has no policy, the grant lists the pods that may be evicted. */
    static Optional<EvictionBlocker> withoutPolicy(PodView pod, @Nullable Grant grant) {
        boolean listed =
                grant != null && grant.evictable() != null && grant.evictable().contains(pod.uid());
        return listed || pod.terminating() ? Optional.empty() : awaiting("no policy governs the node", null);
    }

    static EvictionBlocker stuck(String why) {
        return new EvictionBlocker(false, why, null);
    }

    /** The times at which the answer for the pod may change without an event. */
    static Stream<Instant> changeTimes(PodView pod) {
        var cost = pod.eviction();
        var margins = Stream.ofNullable(cost.dueAt()).flatMap(due -> Stream.of(due.minus(MARGIN), due.plus(MARGIN)));
        return Stream.concat(Stream.ofNullable(cost.undisturbedUntil()), margins);
    }

    private static Optional<EvictionBlocker> awaiting(String cause, @Nullable Remedy remedy) {
        return Optional.of(new EvictionBlocker(true, "left to finish, because " + cause, remedy));
    }

    private static String describe(List<Protection> kinds) {
        var causes = kinds.stream().map(kind -> switch (kind) {
            case BARE_PODS -> "no controller would start it again";
            case LOCAL_DATA -> "its emptyDir would be lost";
            case DO_NOT_DISRUPT -> "an annotation forbids its eviction";
        });
        var names = kinds.stream().map(WireNames::of);
        var and = Collectors.joining(" and ");
        return "%s; to evict it, add %s to spec.rollout.alsoEvict".formatted(causes.collect(and), names.collect(and));
    }
}
