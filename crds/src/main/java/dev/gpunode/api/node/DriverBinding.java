package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.Identity;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import io.fabric8.generator.annotation.Required;
import org.jspecify.annotations.Nullable;

/** A PCI function and the driver that it is bound to, if any. */
public record DriverBinding(
        @Required @Identity @JsonPropertyDescription("The PCI address of the function.")
        PciAddress address,

        @Required @JsonPropertyDescription("The vendor and device ID that the function must have.")
        DeviceId deviceId,

        @JsonPropertyDescription("The name of the driver. If it is unset, the function is unbound.") @Nullable
        String driver,

        @JsonPropertyDescription("The kernel module that provides the driver.") @Nullable
        String module,

        @JsonPropertyDescription("The value of driver_override in sysfs. If it is unset, there is no override.")
        @Nullable
        String override,

        @JsonPropertyDescription("The MIG instances and vGPUs of the GPU, if gpunode manages them.") @Nullable
        GpuPartitioning division) {

    public DriverBinding with(@Nullable GpuPartitioning newDivision) {
        return new DriverBinding(address, deviceId, driver, module, override, newDivision);
    }

    public boolean managesVgpus() {
        return division != null && division.vgpu() != null;
    }

    /** Returns a binding that leaves the MIG instances and vGPUs of the device as they are. */
    public static DriverBinding unpartitioned(
            PciAddress address,
            DeviceId deviceId,
            @Nullable String driver,
            @Nullable String module,
            @Nullable String override) {
        return new DriverBinding(address, deviceId, driver, module, override, null);
    }

    /** Returns the binding of a device that has no driver. */
    public static DriverBinding unbound(PciAddress address, DeviceId deviceId) {
        return unpartitioned(address, deviceId, null, null, null);
    }
}
