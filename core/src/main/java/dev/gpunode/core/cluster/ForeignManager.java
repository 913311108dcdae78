package dev.gpunode.core.cluster;

import dev.gpunode.core.operand.DeployLabels;
import io.fabric8.kubernetes.api.model.Pod;
import java.util.EnumMap;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** A container of NVIDIA's GPU Operator that changes GPUs. Each has the name of its container. */
public enum ForeignManager {
    DRIVER("k8s-driver-manager", "driver"),
    VFIO("nvidia-vfio-manager", "vfio-manager"),
    VGPU("nvidia-vgpu-device-manager", "vgpu-device-manager"),
    MIG("nvidia-mig-manager", "mig-manager");

    private final String container;
    private final String deployName;

    ForeignManager(String container, String deployName) {
        this.container = container;
        this.deployName = deployName;
    }

    /** Those that the pod has, and whether each is running. */
    public static Map<ForeignManager, Boolean> in(Pod pod) {
        var found = new EnumMap<ForeignManager, Boolean>(ForeignManager.class);
        Stream.ofNullable(pod.getSpec())
                .flatMap(spec -> Stream.concat(spec.getInitContainers().stream(), spec.getContainers().stream()))
                .forEach(container -> named(container.getName()).ifPresent(manager -> found.put(manager, false)));
        Stream.ofNullable(pod.getStatus())
                .flatMap(status -> Stream.concat(
                        status.getInitContainerStatuses().stream(), status.getContainerStatuses().stream()))
                .filter(container ->
                        container.getState() != null && container.getState().getRunning() != null)
                .forEach(container -> named(container.getName()).ifPresent(manager -> found.put(manager, true)));
        return found.isEmpty() ? Map.of() : found;
    }

    /** The label that keeps its pod on a node. */
    public String deployLabel() {
        return DeployLabels.PREFIX + deployName;
    }

    private static Optional<ForeignManager> named(String name) {
        return Stream.of(values())
                .filter(manager -> manager.container.equals(name))
                .findFirst();
    }
}
