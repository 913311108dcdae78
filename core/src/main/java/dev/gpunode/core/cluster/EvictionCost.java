package dev.gpunode.core.cluster;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.Protection;
import dev.gpunode.api.policy.Timespan;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.Toleration;
import java.time.Instant;
import java.util.EnumSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What evicting a pod would cost, and whether it would help.
 *
 * @param undisturbedUntil when {@link Protection#DO_NOT_DISRUPT} ends, if the annotation gives a duration
 * @param toleratesTaint its replacement could land on the node that it has left
 * @param dueAt when the grace period of a terminating pod ends
 */
public record EvictionCost(
        Set<Protection> protections,
        @Nullable Instant undisturbedUntil,
        boolean toleratesTaint,
        @Nullable Instant dueAt) {
    /** Those of a running pod that a controller would start again elsewhere. */
    public static final EvictionCost REPLACEABLE = new EvictionCost(Set.of(), null, false, null);

    public static final String SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict";

    /** The cluster autoscaler's list of the volumes whose data may be lost. */
    private static final String SAFE_VOLUMES = SAFE_TO_EVICT + "-local-volumes";

    static EvictionCost of(Pod pod) {
        var metadata = pod.getMetadata();
        var annotations = metadata.getAnnotations();
        var safe = annotations.getOrDefault(SAFE_TO_EVICT, "");
        var karpenter = annotations.getOrDefault(WellKnownKeys.DO_NOT_DISRUPT, "false");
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
                forbidden ? null : endOf(karpenter, pod).orElse(null),
                pod.getSpec().getTolerations().stream().anyMatch(EvictionCost::toleratesUs),
                Optional.ofNullable(metadata.getDeletionTimestamp())
                        .map(Instant::parse)
                        .orElse(null));
    }

    /** In the order of their declaration. */
    public List<Protection> protectionsAt(Instant now) {
        boolean over = undisturbedUntil != null && !now.isBefore(undisturbedUntil);
        return protections.stream()
                .filter(kind -> !(over && kind == Protection.DO_NOT_DISRUPT))
                .sorted()
                .toList();
    }

    /** Any medium but the default one is memory: tmpfs or huge pages. */
    private static boolean hasLocalData(Pod pod) {
        var disposable = List.of(pod.getMetadata()
                .getAnnotations()
                .getOrDefault(SAFE_VOLUMES, "")
                .split(",", -1));
        return pod.getSpec().getVolumes().stream()
                .anyMatch(volume -> volume.getEmptyDir() != null
                        && Objects.requireNonNullElse(volume.getEmptyDir().getMedium(), "")
                                .isEmpty()
                        && disposable.stream().noneMatch(name -> name.strip().equals(volume.getName())));
    }

    /** Karpenter counts a duration from the pod's start. Any other value protects the pod for good. */
    private static Optional<Instant> endOf(String value, Pod pod) {
        if (!value.matches(Timespan.SYNTAX)) {
            return Optional.empty();
        }
        try {
            return Optional.ofNullable(pod.getStatus())
                    .map(status -> status.getStartTime())
                    .map(start -> Timespan.parse(value).after(Instant.parse(start)));
        } catch (IllegalArgumentException shorterThanASecond) {
            return Optional.of(Instant.EPOCH);
        }
    }

    private static boolean toleratesUs(Toleration toleration) {
        var key = Objects.requireNonNullElse(toleration.getKey(), "");
        var effect = Objects.requireNonNullElse(toleration.getEffect(), "");
        return "Exists".equals(toleration.getOperator())
                && (key.isEmpty() || key.equals(WellKnownKeys.TRANSITION_TAINT))
                && (effect.isEmpty() || effect.equals("NoSchedule"));
    }
}
