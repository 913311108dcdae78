package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import io.fabric8.generator.annotation.Required;
import java.util.Map;
import org.jspecify.annotations.Nullable;

@JsonInclude(JsonInclude.Include.ALWAYS)
public record GpuInfo(
        @Required @JsonPropertyDescription("The PCI address.")
        PciAddress address,

        @Required @JsonPropertyDescription("Vendor and device number.")
        DeviceId deviceId,

        @JsonPropertyDescription("The bound driver, if any.") @Nullable
        String driver,

        @JsonPropertyDescription("The IOMMU group, if the IOMMU is on.") @Nullable
        Integer iommuGroup,

        @JsonInclude(JsonInclude.Include.NON_NULL)
        @JsonPropertyDescription("Its vGPUs, while a vGPU manager has it.")
        @Nullable
        Vgpu vgpu,

        @JsonInclude(JsonInclude.Include.NON_NULL)
        @JsonPropertyDescription("Its MIG instances, if it is known to be capable of them.")
        @Nullable
        Mig mig) {
    private static final String OFFERED = "The most of each that the empty GPU holds, or 0 where it does not say.";
    private static final String PRESENT = "How many of each there are now.";

    // SHIM: use TestApi.gpu
    public GpuInfo(PciAddress address, DeviceId deviceId, @Nullable String driver, @Nullable Integer iommuGroup) {
        this(address, deviceId, driver, iommuGroup, null, null);
    }

    /** The kernel interface through which vGPUs are made. */
    public enum Kind {
        @JsonProperty("Mdev")
        MDEV,
        @JsonProperty("VendorVfio")
        VENDOR_VFIO
    }

    public record Vgpu(
            @Required @JsonPropertyDescription("The kernel interface.")
            Kind kind,

            @Required @JsonPropertyDescription("What the kernel puts before a type's name, such as NVIDIA or GRID.")
            String brand,

            @JsonPropertyDescription("The vendor and device number of the virtual functions.") @Nullable
            DeviceId functionId,

            @Required @JsonPropertyDescription(OFFERED) Map<String, Integer> offered,
            @Required @JsonPropertyDescription(PRESENT) Map<String, Integer> present) {}

    public record Mig(
            @JsonPropertyDescription("Whether MIG is on. Unset while the driver cannot be asked.") @Nullable
            Boolean enabled,

            @Required @JsonPropertyDescription(OFFERED) Map<String, Integer> offered,
            @Required @JsonPropertyDescription(PRESENT) Map<String, Integer> present) {}
}
