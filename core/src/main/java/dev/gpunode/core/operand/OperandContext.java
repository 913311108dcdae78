package dev.gpunode.core.operand;

import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.node.GpuPartitioning;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.AddOnSettings;
import dev.gpunode.api.policy.MigStrategy;
import dev.gpunode.api.policy.OperandsSpec;
import dev.gpunode.api.policy.PodSettings;
import dev.gpunode.api.policy.Workload;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** What an {@link OperandDefinition} may ask about the node for which an operand is derived. */
record OperandContext(ResolvedTarget target) {
    OperandsSpec software() {
        return target.assignment().software();
    }

    /** Returns whether the node needs operands for the workload. A node never has both Container and Vgpu. */
    boolean has(Workload workload) {
        return workload == Workload.CONTAINER
                ? target.stack() != null && !target.uses(Workload.VGPU)
                : target.uses(workload);
    }

    boolean partitionsAGpu() {
        return target.cards().stream()
                .flatMap(card -> card.division().stream())
                .anyMatch(GpuPartitioning::hasPartitions);
    }

    /** Returns what was found on the host. It is known on every node that has workload Container. */
    ResolvedStack stack() {
        return Objects.requireNonNull(target.stack());
    }

    /** Returns the parameter that runs a pod under the RuntimeClass nvidia, if this host needs that. */
    Map<String, String> runtimeClassParameter() {
        return Map.of(Operand.RUNTIME_CLASS, String.valueOf(stack().runtimeClass()));
    }

    /** Returns the parameters for an image that has no shell. Its init container waits in the device plugin's image. */
    Map<String, String> shellParameters() {
        var kubeletRoot = software().hostPaths().kubeletRoot();
        return Map.of("waitImage", Operand.imageOf(software().devicePlugin(), ""), "kubeletRoot", kubeletRoot);
    }

    /** Returns the settings of an operand that uses the device plugin's image, but none of its variables and resources. */
    PodSettings inPluginImage(List<String> morePullSecrets) {
        var tree = CanonicalJson.tree(software().devicePlugin()).remove(List.of("env", "envFrom", "resources"));
        morePullSecrets.forEach(tree.withArrayProperty("imagePullSecrets")::add);
        return CanonicalJson.parse(tree, AddOnSettings.class);
    }

    /** The device plugin refuses MPS together with its mixed MIG strategy. With version 1 of the templates, the MIG strategy is a parameter only if the policy partitions a GPU. */
    Map<String, String> migParameter() {
        if (software().usesMps()) {
            return Map.of("migStrategy", "none");
        }
        boolean needed = OperandKind.DEVICE_PLUGIN.templateIn(target).isPresent()
                || OperandKind.FEATURE_DISCOVERY.templateIn(target).isPresent()
                || partitionsAGpu();
        var strategy = Objects.requireNonNullElse(software().migStrategy(), MigStrategy.MIXED);
        return needed ? Map.of("migStrategy", strategy.name().toLowerCase(Locale.ROOT)) : Map.of();
    }

    /** Returns a parameter that changes the revision only on the hosts that have a value for it. */
    static Map<String, String> optional(String name, @Nullable String value) {
        return value == null ? Map.of() : Map.of(name, value);
    }

    /** Returns a parameter that changes the revision only on the hosts where it is true. */
    static Map<String, String> flag(String name, boolean value) {
        return value ? Map.of(name, "true") : Map.of();
    }

    @SafeVarargs
    static Map<String, String> merge(Map<String, String>... parameters) {
        var merged = new TreeMap<String, String>();
        for (var some : parameters) {
            merged.putAll(some);
        }
        return merged;
    }
}
