package dev.gpunode.core.cluster;

import dev.gpunode.core.operand.DeployLabels;
import io.fabric8.kubernetes.api.model.Pod;
import java.util.EnumMap;
import java.util.Map;
import java.util.stream.Stream;

/** A container of NVIDIA's GPU Operator that changes GPUs. It is recognized by its name. */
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

    /** The managers in the pod, and whether each is running. */
    public static Map<ForeignManager, Boolean> in(Pod pod) {
        var found = new EnumMap<ForeignManager, Boolean>(ForeignManager.class);
        Pods.containers(pod)
                .flatMap(container -> named(container.getName()))
                .forEach(manager -> found.put(manager, false));
        Pods.containerStatuses(pod)
                .filter(status -> status.getState() != null && status.getState().getRunning() != null)
                .flatMap(status -> named(status.getName()))
                .forEach(manager -> found.put(manager, true));
        return found.isEmpty() ? Map.of() : found;
    }

    /** The label that schedules the manager's pod on a node. */
    public String deployLabel() {
        return DeployLabels.PREFIX + deployName;
    }

    private static Stream<ForeignManager> named(String name) {
        return Stream.of(values()).filter(manager -> manager.container.equals(name));
    }
}
