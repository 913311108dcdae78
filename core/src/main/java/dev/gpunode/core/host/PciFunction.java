package dev.gpunode.core.host;

import dev.gpunode.api.Messages;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * An NVIDIA function, a bridge to NVSwitches, or a device that shares an IOMMU group with one of those.
 *
 * @param vfioModule the VFIO module that fits it best
 * @param responding false if it has fallen off the bus, or while its removal waits for the NVIDIA driver
 * @param enabled whether the kernel's enable count is above zero. Under VFIO, that means that it is open
 * @param nodes the device files that reach it through its current driver
 * @param uuid known only while it is on the NVIDIA driver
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
    public static List<PciAddress> addresses(List<PciFunction> functions) {
        return functions.stream().map(PciFunction::address).toList();
    }

    /** Lists the first few addresses for a message. */
    public static String names(List<PciFunction> functions) {
        return Messages.some(addresses(functions));
    }

    public boolean is(PciAddress otherAddress, DeviceId otherId) {
        return address.equals(otherAddress) && id.equals(otherId);
    }

    /** Whether it is a VGA or 3D controller from NVIDIA. */
    public boolean isGpu() {
        return id.vendor() == DeviceId.NVIDIA && (classCode >> 8 == 0x0300 || classCode >> 8 == 0x0302);
    }

    public boolean isNvSwitch() {
        return id.vendor() == DeviceId.NVIDIA && classCode >> 8 == 0x0680;
    }

    public boolean isBridge() {
        return classCode >> 8 == 0x0604;
    }

    /** Whether it is on the driver of that name. Null stands for no driver. */
    public boolean isOn(@Nullable String name) {
        return driver == null || name == null ? Objects.equals(driver, name) : KernelModule.isSameName(driver, name);
    }
}
