package dev.gpunode.core.cluster;

import dev.gpunode.api.Condition;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.Grant;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.stored.Stored;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.NodeCondition;
import io.fabric8.kubernetes.api.model.NodeStatus;
import io.fabric8.kubernetes.api.model.NodeSystemInfo;
import io.fabric8.kubernetes.api.model.Quantity;
import io.fabric8.kubernetes.api.model.Taint;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The fields of a Node that decisions need. None of them but the resourceVersion changes with a heartbeat.
 *
 * @param runtime the container runtime, such as containerd://1.7.2
 * @param gpuResources the allocatable GPU resources
 * @param runtimeHandlers the handlers that the container runtime has loaded. The list is empty if the runtime does not report them
 * @param gpuCapacity the GPU resources that device plugins list, including unhealthy devices. The kubelet keeps a resource
 *     at zero after its plugin has gone
 * @param otherResources the allocatable resources that may be GPUs under a custom name
 * @param dra comes from the node's ResourceSlices, and not from the Node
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
        Map<String, Long> otherResources,
        @Nullable Condition gpuHealthy,
        DraPool dra) {
    public static NodeView of(Node node) {
        var metadata = node.getMetadata();
        var status = Objects.requireNonNullElseGet(node.getStatus(), NodeStatus::new);
        var info = Objects.requireNonNullElseGet(status.getNodeInfo(), NodeSystemInfo::new);
        var handlers = status.getRuntimeHandlers().stream().map(handler -> Pods.orEmpty(handler.getName()));
        return new NodeView(
                metadata.getName(),
                metadata.getUid(),
                metadata.getResourceVersion(),
                metadata.getLabels(),
                metadata.getAnnotations(),
                node.getSpec() == null ? List.of() : node.getSpec().getTaints(),
                Pods.orEmpty(info.getBootID()),
                status.getConditions().stream()
                        .anyMatch(c -> "Ready".equals(c.getType()) && "True".equals(c.getStatus())),
                Pods.orEmpty(info.getContainerRuntimeVersion()),
                amounts(status.getAllocatable(), ResourceNames::isGpu, 1),
                handlers.sorted().toList(),
                amounts(status.getCapacity(), ResourceNames::isGpu, 0),
                amounts(status.getAllocatable(), name -> ResourceNames.mayBeGpu(name) && !ResourceNames.isGpu(name), 1),
                status.getConditions().stream()
                        .filter(c -> Condition.GPU_HEALTHY.equals(c.getType()))
                        .findFirst()
                        .map(NodeView::conditionOf)
                        .orElse(null),
                new DraPool.Unread());
    }

    private static Condition conditionOf(NodeCondition found) {
        var since =
                found.getLastTransitionTime() == null ? Instant.EPOCH : Instant.parse(found.getLastTransitionTime());
        return new Condition(
                Condition.GPU_HEALTHY,
                Pods.orEmpty(found.getStatus()),
                Pods.orEmpty(found.getReason()),
                Pods.orEmpty(found.getMessage()),
                0,
                since);
    }

    private static Map<String, Long> amounts(
            @Nullable Map<String, Quantity> resources, Predicate<String> wanted, int least) {
        return Objects.requireNonNullElse(resources, Map.<String, Quantity>of()).entrySet().stream()
                .filter(r -> wanted.test(r.getKey())
                        && r.getValue().getNumericalAmount().longValue() >= least)
                .collect(Collectors.toMap(
                        Map.Entry::getKey,
                        r -> r.getValue().getNumericalAmount().longValue()));
    }

    /** How many devices the kubelet advertises under a name that is, or may be, a name for GPUs. */
    public long allocatable(String resource) {
        return gpuResources.getOrDefault(resource, otherResources.getOrDefault(resource, 0L));
    }

    public NodeView with(DraPool pool) {
        return with(resourceVersion, pool);
    }

    private NodeView with(String version, DraPool pool) {
        return new NodeView(
                name,
                uid,
                version,
                labels,
                annotations,
                taints,
                bootId,
                ready,
                runtime,
                gpuResources,
                runtimeHandlers,
                gpuCapacity,
                otherResources,
                gpuHealthy,
                pool);
    }

    public Stored<Journal> journal() {
        return Journal.read(annotations.get(WellKnownKeys.JOURNAL));
    }

    public boolean hasJournal() {
        return annotations.containsKey(WellKnownKeys.JOURNAL);
    }

    public boolean isHeld() {
        return !annotations.getOrDefault(WellKnownKeys.HOLD, "false").equalsIgnoreCase("false");
    }

    public boolean isQuarantined() {
        return hasTaint(WellKnownKeys.UNHEALTHY_TAINT);
    }

    /** The value of the annotation with which an admin has asked to end the current boot. */
    public Optional<String> rebootRequest() {
        return Optional.ofNullable(annotations.get(WellKnownKeys.REBOOT))
                .filter(value -> !bootId.isEmpty() && value.startsWith(bootId));
    }

    /** kured annotates every node that waits for a reboot, and cordons the one whose turn it is. */
    public boolean isRebootedByKured() {
        return annotations.containsKey(WellKnownKeys.KURED_REBOOT) && hasTaint("node.kubernetes.io/unschedulable");
    }

    /** The ID of the grant whose taint the node has. */
    public Optional<String> taintedBy() {
        var ours = taints.stream().filter(taint -> taint.getKey().equals(WellKnownKeys.TRANSITION_TAINT));
        return ours.findFirst().map(taint -> Pods.orEmpty(taint.getValue()));
    }

    public boolean isTaintedBy(Grant grant) {
        return taintedBy().equals(Optional.of(grant.id()));
    }

    public boolean hasTaint(@Nullable String key) {
        return taints.stream().anyMatch(taint -> taint.getKey().equals(key));
    }

    /** Whether two versions differ by more than a heartbeat. */
    public boolean differsFrom(NodeView other) {
        return !other.equals(with(other.resourceVersion, dra));
    }
}
