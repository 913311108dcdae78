package dev.gpunode.core.cluster;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.stored.Stored;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.Quantity;
import io.fabric8.kubernetes.api.model.Taint;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/**
 * A Node, without what changes on every heartbeat.
 *
 * @param runtime such as containerd://1.7.2
 * @param gpuResources the GPU resources that are allocatable
 * @param gpuCapacity the GPU resources that plugins list, with the unhealthy ones
 * @param otherResources the allocatable resources that may be GPUs under a name of the admin's own
 * @param runtimeHandlers those that the container runtime has loaded; empty if it does not report them
 */
public record NodeView(
        String name,
        String uid,
        String resourceVersion,
        Map<String, String> labels,
        Map<String, String> annotations,
        List<Taint> taints,
        String bootId,
        boolean ready,
        String runtime,
        Map<String, Long> gpuResources,
        List<String> runtimeHandlers,
        Map<String, Long> gpuCapacity,
        Map<String, Long> otherResources) {

    // SHIM: use the canonical constructor, or TestNode.view in tests
    public NodeView(
            String name,
            String uid,
            String resourceVersion,
            Map<String, String> labels,
            Map<String, String> annotations,
            List<Taint> taints,
            String bootId,
            boolean ready,
            String runtime,
            Map<String, Long> gpuResources) {
        this(
                name,
                uid,
                resourceVersion,
                labels,
                annotations,
                taints,
                bootId,
                ready,
                runtime,
                gpuResources,
                List.of(),
                gpuResources,
                Map.of());
    }

    public static NodeView of(Node node) {
        var metadata = node.getMetadata();
        var status = Optional.ofNullable(node.getStatus());
        var allocatable = status.map(s -> s.getAllocatable()).orElse(Map.of());
        return new NodeView(
                metadata.getName(),
                metadata.getUid(),
                metadata.getResourceVersion(),
                metadata.getLabels(),
                metadata.getAnnotations(),
                node.getSpec() == null ? List.of() : node.getSpec().getTaints(),
                status.map(s -> s.getNodeInfo()).map(info -> info.getBootID()).orElse(""),
                status.stream()
                        .flatMap(s -> s.getConditions().stream())
                        .anyMatch(c ->
                                c.getType().equals("Ready") && c.getStatus().equals("True")),
                status.map(s -> s.getNodeInfo())
                        .map(info -> info.getContainerRuntimeVersion())
                        .orElse(""),
                amounts(allocatable, ResourceNames::isGpu),
                status.stream()
                        .flatMap(s -> s.getRuntimeHandlers().stream())
                        .map(handler -> Objects.requireNonNullElse(handler.getName(), ""))
                        .sorted()
                        .toList(),
                amounts(status.map(s -> s.getCapacity()).orElse(Map.of()), ResourceNames::isGpu),
                amounts(allocatable, name -> ResourceNames.mayBeGpu(name) && !ResourceNames.isGpu(name)));
    }

    private static Map<String, Long> amounts(Map<String, Quantity> resources, Predicate<String> chosen) {
        return resources.entrySet().stream()
                .filter(r -> chosen.test(r.getKey())
                        && r.getValue().getNumericalAmount().signum() > 0)
                .collect(Collectors.toMap(
                        Map.Entry::getKey,
                        r -> r.getValue().getNumericalAmount().longValue()));
    }

    /** How many devices the kubelet advertises under a name that is, or may be, one for GPUs. */
    public long allocatable(String resource) {
        return gpuResources.getOrDefault(resource, otherResources.getOrDefault(resource, 0L));
    }

    public Stored<Journal> journal() {
        return Journal.read(annotations.get(WellKnownKeys.JOURNAL));
    }

    public boolean isHeld() {
        return !annotations.getOrDefault(WellKnownKeys.HOLD, "false").equalsIgnoreCase("false");
    }

    public boolean hasJournal() {
        return annotations.containsKey(WellKnownKeys.JOURNAL);
    }

    /** The id of the grant whose taint the node carries. */
    public Optional<String> taintedBy() {
        return taints.stream()
                .filter(taint -> taint.getKey().equals(WellKnownKeys.TRANSITION_TAINT))
                .findFirst()
                .map(taint -> Objects.requireNonNullElse(taint.getValue(), ""));
    }

    /** False for two versions that differ by a heartbeat alone. */
    public boolean differsFrom(NodeView other) {
        return !other.equals(new NodeView(
                name,
                uid,
                other.resourceVersion,
                labels,
                annotations,
                taints,
                bootId,
                ready,
                runtime,
                gpuResources,
                runtimeHandlers,
                gpuCapacity,
                otherResources));
    }
}
