package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import io.fabric8.generator.annotation.Required;
import org.jspecify.annotations.Nullable;

/** A PCI function on a driver, or on none. */
public record DriverBinding(
        @Required @JsonPropertyDescription("The PCI address.")
        PciAddress address,

        @Required @JsonPropertyDescription("The device that must be at that address.")
        DeviceId deviceId,

        @JsonPropertyDescription("The driver; none means unbound.") @Nullable
        String driver,

        @JsonPropertyDescription("The module that provides the driver.") @Nullable
        String module,

        @JsonPropertyDescription("The value of driver_override; none means unset.") @Nullable
        String override,

        @JsonPropertyDescription("The GPU's MIG instances and vGPUs, where gpunode lays them out.") @Nullable
        GpuPartitioning division) {
    // SHIM: use DriverBinding.unpartitioned or unbound
    public DriverBinding(
            PciAddress address,
            DeviceId deviceId,
            @Nullable String driver,
            @Nullable String module,
            @Nullable String override) {
        this(address, deviceId, driver, module, override, null);
    }

    public DriverBinding with(@Nullable GpuPartitioning newDivision) {
        return new DriverBinding(address, deviceId, driver, module, override, newDivision);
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
