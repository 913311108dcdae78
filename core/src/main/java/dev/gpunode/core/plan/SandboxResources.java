package dev.gpunode.core.plan;

import dev.gpunode.core.cluster.ResourceNames;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.nvidia.Nvidia;

/** The sandbox device plugin advertises every NVIDIA function on VFIO, and an audio function must not stand in for a missing GPU. */
final class SandboxResources {
    private SandboxResources() {}

    /** Whether that resource of the node is the plugin's, and holds GPUs or vGPUs. */
    static boolean holdsGpus(String name, Host host) {
        return !Nvidia.isContainerResource(name)
                && !name.startsWith(ResourceNames.VGPU_POOL)
                && !ResourceNames.isOtherFunction(name)
                && host.functions().stream()
                        .noneMatch(f ->
                                !f.isGpu() && name.equals(ResourceNames.fallbackFor(f.id())) && !isModel(name, host));
    }

    /** A virtual function can have the device id of its GPU. */
    private static boolean isModel(String name, Host host) {
        return host.gpus().stream().anyMatch(gpu -> name.equals(ResourceNames.fallbackFor(gpu.id())));
    }
}
