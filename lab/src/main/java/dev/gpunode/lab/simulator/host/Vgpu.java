package dev.gpunode.lab.simulator.host;

import java.util.Optional;

/** A mediated device, or a virtual function that has been given a type. */
final class Vgpu {
    final Device parent;
    final VgpuType type;

    /** Empty on vendor-specific VFIO. */
    final Optional<String> uuid;

    final int iommuGroup;
    final Optional<GpuInstance> backing;

    /** Its removal waits for a virtual machine. */
    boolean leaving;

    Vgpu(Device parent, VgpuType type, Optional<String> uuid, int iommuGroup, Optional<GpuInstance> backing) {
        this.parent = parent;
        this.type = type;
        this.uuid = uuid;
        this.iommuGroup = iommuGroup;
        this.backing = backing;
    }

    String node() {
        return "/dev/vfio/" + iommuGroup;
    }
}
