package dev.gpunode.core.operand;

import dev.gpunode.api.policy.ImagePullPolicy;
import dev.gpunode.api.policy.PodSettings;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** The settings of an operand's pod that do not change what its programs do. */
public record PodOptions(
        Map<String, String> labels,
        Map<String, String> annotations,
        @Nullable String priorityClassName,
        @Nullable ImagePullPolicy imagePullPolicy) {
    public static final PodOptions NONE = new PodOptions(Map.of(), Map.of(), null, null);

    static PodOptions of(PodSettings settings) {
        return new PodOptions(
                Objects.requireNonNullElse(settings.podLabels(), Map.of()),
                Objects.requireNonNullElse(settings.podAnnotations(), Map.of()),
                settings.priorityClassName(),
                settings.imagePullPolicy());
    }

    /** Combines the options of two policies that share a DaemonSet. Of two values, the one that sorts last wins, so the order does not matter. */
    public PodOptions and(PodOptions other) {
        return new PodOptions(
                union(labels, other.labels),
                union(annotations, other.annotations),
                last(priorityClassName, other.priorityClassName),
                last(imagePullPolicy, other.imagePullPolicy));
    }

    /** Returns the form in which the options are stored and hashed. */
    public @Nullable PodOptions orNull() {
        return equals(NONE) ? null : this;
    }

    private static Map<String, String> union(Map<String, String> first, Map<String, String> second) {
        var all = new TreeMap<>(first);
        second.forEach((key, value) -> all.merge(key, value, PodOptions::last));
        return all;
    }

    private static <T extends Comparable<T>> @Nullable T last(@Nullable T first, @Nullable T second) {
        return first == null || (second != null && second.compareTo(first) > 0) ? second : first;
    }
}
