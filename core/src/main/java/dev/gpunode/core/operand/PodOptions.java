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
    public static final String DEFAULT_PRIORITY_CLASS = "system-node-critical";

    public static final PodOptions NONE = new PodOptions(Map.of(), Map.of(), null, null);

    static PodOptions of(PodSettings settings) {
        return new PodOptions(
                Objects.requireNonNullElse(settings.podLabels(), Map.of()),
                Objects.requireNonNullElse(settings.podAnnotations(), Map.of()),
                settings.priorityClassName(),
                settings.imagePullPolicy());
    }

    public String priorityClass() {
        return Objects.requireNonNullElse(priorityClassName, DEFAULT_PRIORITY_CLASS);
    }

    /** Returns the options with the default priority class spelled out, so that {@link #and} counts it as a choice. */
    public PodOptions explicit() {
        return new PodOptions(labels, annotations, priorityClass(), imagePullPolicy);
    }

    /** Combines the options of two policies that share a DaemonSet. The default priority class wins, and the most eager pull policy. Of two other values, the one that sorts last wins. */
    public PodOptions and(PodOptions other) {
        boolean critical = DEFAULT_PRIORITY_CLASS.equals(priorityClassName)
                || DEFAULT_PRIORITY_CLASS.equals(other.priorityClassName);
        return new PodOptions(
                union(labels, other.labels),
                union(annotations, other.annotations),
                critical ? DEFAULT_PRIORITY_CLASS : last(priorityClassName, other.priorityClassName),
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
