package dev.gpunode.core.cluster;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.Protection;
import dev.gpunode.api.policy.Timespan;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.Taint;
import java.time.Instant;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What an eviction of a pod would destroy, and whether it would free the node.
 *
 * @param undisturbedUntil when {@link Protection#DO_NOT_DISRUPT} ends, if the annotation gives a duration
 * @param toleratesTaint whether the pod's replacement could be scheduled on the same node
 * @param dueAt when the grace period of a terminating pod ends, or when a pod that waits for the release of its claims has ended
 */
public record EvictionCost(
        Set<Protection> protections,
        @Nullable Instant undisturbedUntil,
        boolean toleratesTaint,
        @Nullable Instant dueAt) {
    public static final String SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict";

    /** The cluster autoscaler's list of the volumes whose data may be lost. */
    private static final String SAFE_VOLUMES = SAFE_TO_EVICT + "-local-volumes";

    /** The value of the real taint is a new grant ID, which no toleration can name in advance. */
    private static final Taint TAINT = new Taint("NoSchedule", WellKnownKeys.TRANSITION_TAINT, null, "<grant>");

    static EvictionCost of(Pod pod) {
        var metadata = pod.getMetadata();
        var safe = metadata.getAnnotations().getOrDefault(SAFE_TO_EVICT, "");
        var karpenter = metadata.getAnnotations().getOrDefault(WellKnownKeys.DO_NOT_DISRUPT, "false");
        boolean forbidden = safe.equalsIgnoreCase("false");
        var protections = EnumSet.noneOf(Protection.class);
        if (metadata.getOwnerReferences().stream().noneMatch(owner -> Boolean.TRUE.equals(owner.getController()))) {
            protections.add(Protection.BARE_PODS);
        }
        if (hasLocalData(pod)) {
            protections.add(Protection.LOCAL_DATA);
        }
        if (forbidden || !karpenter.equalsIgnoreCase("false")) {
            protections.add(Protection.DO_NOT_DISRUPT);
        }
        return new EvictionCost(
                safe.equals("true") ? Set.of() : Set.copyOf(protections),
                forbidden ? null : endOf(karpenter, pod),
                Pods.tolerates(pod.getSpec(), TAINT),
                pod.isMarkedForDeletion()
                        ? Instant.parse(metadata.getDeletionTimestamp())
                        : Pods.awaitsReleaseOfClaimsSince(pod).orElse(null));
    }

    /**
     * The protections that apply at this time, in the order of their declaration. Each forbids an eviction that would destroy work.
     *
     * @implNote Rule: protected-pods
     */
    public List<Protection> protectionsAt(Instant now) {
        boolean expired = undisturbedUntil != null && !now.isBefore(undisturbedUntil);
        var remaining = protections.stream().filter(kind -> !(expired && kind == Protection.DO_NOT_DISRUPT));
        return remaining.sorted().toList();
    }

    /** Only the default medium is a disk. The others are tmpfs and huge pages. */
    private static boolean hasLocalData(Pod pod) {
        var listed = pod.getMetadata().getAnnotations().getOrDefault(SAFE_VOLUMES, "");
        var disposable = Stream.of(listed.split(",", -1)).map(String::strip).toList();
        return pod.getSpec().getVolumes().stream()
                .filter(volume -> volume.getEmptyDir() != null && !disposable.contains(volume.getName()))
                .anyMatch(
                        volume -> Pods.orEmpty(volume.getEmptyDir().getMedium()).isEmpty());
    }

    /** Karpenter counts a duration from the start of the pod. Any other value protects the pod without a time limit. */
    private static @Nullable Instant endOf(String value, Pod pod) {
        var start = Pods.status(pod).getStartTime();
        if (start == null || !Timespan.hasSyntax(value)) {
            return null;
        }
        try {
            return Timespan.parse(value).after(Instant.parse(start));
        } catch (IllegalArgumentException shorterThanASecond) {
            return Instant.EPOCH;
        }
    }
}
