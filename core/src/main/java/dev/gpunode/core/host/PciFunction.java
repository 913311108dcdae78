package dev.gpunode.core.host;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.nvidia.Nvidia;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * An NVIDIA function, a bridge to NVSwitches, or a device that shares an IOMMU group with either.
 *
 * @param vfioModule the VFIO module that fits it best
 * @param responding false once it has fallen off the bus, and while its removal waits for NVIDIA's driver
 * @param enabled the kernel's enable count is above zero; under VFIO, that means open
 * @param nodes the device files that reach it through its present driver
 * @param uuid known only while NVIDIA's driver has it
 */
public record PciFunction(
        PciAddress address,
        DeviceId id,
        int classCode,
        @Nullable String driver,
        @Nullable String module,
        String vfioModule,
        @Nullable Integer iommuGroup,
        boolean responding,
        boolean enabled,
        int virtualFunctions,
        Set<String> nodes,
        @Nullable String uuid) {

    public boolean isGpu() {
        return Nvidia.isGpu(id, classCode);
    }

    public boolean isBridge() {
        return classCode >> 8 == 0x0604;
    }

    public boolean isOn(@Nullable String name) {
        return driver == null || name == null ? Objects.equals(driver, name) : KernelModule.isSameName(driver, name);
    }
}
