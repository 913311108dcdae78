package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.Identity;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import io.fabric8.generator.annotation.Required;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** One GPU, as the agent found it. */
@JsonInclude(JsonInclude.Include.ALWAYS)
public record GpuInfo(
        @Required @Identity @JsonPropertyDescription("The PCI address of the GPU.")
        PciAddress address,

        @Required @JsonPropertyDescription("The PCI vendor and device ID of the GPU.")
        DeviceId deviceId,

        @JsonPropertyDescription("The driver that the GPU is bound to, if any.") @Nullable
        String driver,

        @JsonPropertyDescription("The IOMMU group of the GPU, if the IOMMU is enabled.") @Nullable
        Integer iommuGroup,

        @JsonInclude(JsonInclude.Include.NON_NULL)
        @JsonPropertyDescription("The vGPUs of the GPU. It is set while a vGPU manager controls the GPU.")
        @Nullable
        Vgpu vgpu,

        @JsonInclude(JsonInclude.Include.NON_NULL)
        @JsonPropertyDescription("The MIG instances of the GPU. It is set if the GPU is known to support MIG.")
        @Nullable
        Mig mig,

        @JsonInclude(JsonInclude.Include.NON_NULL)
        @JsonPropertyDescription(
                "The name of the model, such as NVIDIA L40S. It is unset if the PCI ID database does not list the device.")
        @Nullable
        String model,

        @JsonInclude(JsonInclude.Include.NON_NULL)
        @JsonPropertyDescription(
                "The names under which the DRA driver has last published the GPU or its MIG instances.")
        @Nullable
        List<String> draDevices) {
    private static final String OFFERED =
            "The maximum count of each supported type or profile, or 0 if that is unknown.";
    private static final String PRESENT = "The current count of each type or profile.";

    public GpuInfo withModel(@Nullable String name) {
        return new GpuInfo(address, deviceId, driver, iommuGroup, vgpu, mig, name, draDevices);
    }

    public GpuInfo withDraDevices(@Nullable List<String> names) {
        return new GpuInfo(address, deviceId, driver, iommuGroup, vgpu, mig, model, names);
    }

    /** Returns the name of the model, or the device ID if the name is unknown. */
    public String modelOrId() {
        return model == null ? deviceId.toString() : model;
    }

    public enum Kind {
        @JsonProperty("Mdev")
        MDEV,
        @JsonProperty("VendorVfio")
        VENDOR_VFIO
    }

    public record Vgpu(
            @Required @JsonPropertyDescription("The kernel interface through which vGPUs are created.")
            Kind kind,

            @Required
            @JsonPropertyDescription(
                    "The prefix that the kernel gives to the names of vGPU types, such as NVIDIA or GRID.")
            String brand,

            @JsonPropertyDescription("The PCI vendor and device ID of the virtual functions.") @Nullable
            DeviceId functionId,

            @Required @JsonPropertyDescription(OFFERED) Map<String, Integer> offered,
            @Required @JsonPropertyDescription(PRESENT) Map<String, Integer> present) {}

    public record Mig(
            @JsonPropertyDescription("True if MIG mode is enabled. It is unset while the driver cannot be queried.")
            @Nullable
            Boolean enabled,

            @Required @JsonPropertyDescription(OFFERED) Map<String, Integer> offered,
            @Required @JsonPropertyDescription(PRESENT) Map<String, Integer> present) {}
}
