package dev.gpunode.core.node;

import dev.gpunode.api.Messages;
import dev.gpunode.api.policy.Protection;
import dev.gpunode.api.policy.Rollout;
import dev.gpunode.core.cluster.PodView;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Why a pod that has to leave is not evicted, or has not gone. The operator and the kubectl plugin both judge by this.
 *
 * @param awaited it may finish by itself
 * @param why a phrase that follows the pod's name
 */
public record EvictionBlocker(boolean awaited, String why) {
    /** How long after its grace period a pod counts as stuck, and how long before it as about to stop. */
    static final Duration MARGIN = Duration.ofMinutes(1);

    /** What the pod itself and the policy show. Only the API server knows whether it would refuse an eviction. */
    public static Optional<EvictionBlocker> of(PodView pod, Rollout rollout, Instant now) {
        if (pod.terminating()) {
            return Optional.ofNullable(pod.eviction().dueAt())
                    .filter(due -> !now.isBefore(due.plus(MARGIN)))
                    .map(due -> new EvictionBlocker(
                            false, finalizers(pod).orElse("still terminating after its grace period")));
        }
        if (pod.use() == PodView.Use.VIRTUAL_MACHINE) {
            return rollout.virtualMachines() == Rollout.MachineHandling.WAIT
                    ? Optional.of(new EvictionBlocker(true, "left to stop, as spec.rollout.virtualMachines is Wait"))
                    : Optional.empty();
        }
        if (pod.isUnevictable()) {
            return Optional.of(new EvictionBlocker(false, "a static pod, or its DaemonSet tolerates every taint"));
        }
        if (rollout.pods() == Rollout.PodHandling.WAIT) {
            return Optional.of(new EvictionBlocker(true, "left to finish, as spec.rollout.pods is Wait"));
        }
        var kinds = pod.eviction().protectionsAt(now).stream()
                .filter(kind -> !rollout.alsoEvict().contains(kind))
                .toList();
        return kinds.isEmpty() ? Optional.empty() : Optional.of(new EvictionBlocker(true, describe(kinds)));
    }

    /** The times at which the pod is judged anew, though no event tells of it. */
    static Stream<Instant> turningPoints(PodView pod) {
        var facts = pod.eviction();
        return Stream.concat(
                Stream.ofNullable(facts.undisturbedUntil()),
                Stream.ofNullable(facts.dueAt()).flatMap(due -> Stream.of(due.minus(MARGIN), due.plus(MARGIN))));
    }

    static Optional<String> finalizers(PodView pod) {
        return pod.terminating() && !pod.finalizers().isEmpty()
                ? Optional.of("held by finalizer " + Messages.some(pod.finalizers()))
                : Optional.empty();
    }

    private static String describe(List<Protection> kinds) {
        var causes = kinds.stream().map(kind -> switch (kind) {
            case BARE_PODS -> "no controller would start it again";
            case LOCAL_DATA -> "its emptyDir would be lost";
            case DO_NOT_DISRUPT -> "an annotation forbids its eviction";
        });
        var names = kinds.stream().map(kind -> switch (kind) {
            case BARE_PODS -> "BarePods";
            case LOCAL_DATA -> "LocalData";
            case DO_NOT_DISRUPT -> "DoNotDisrupt";
        });
        return "left to finish, as " + causes.collect(Collectors.joining(" and ")) + "; to evict it, add "
                + names.collect(Collectors.joining(" and ")) + " to spec.rollout.alsoEvict";
    }
}
