package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.hardware.PciAddress;
import io.fabric8.generator.annotation.Default;
import io.fabric8.generator.annotation.Size;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Options for binding GPUs to vfio-pci. */
public record Passthrough(
        @Default("Refuse")
        @JsonPropertyDescription(
                "What to do with a GPU that is bound to a host-installed NVIDIA driver. TakeOver stops the host's GPU services and rebinds the GPU. Both are restored when the workload is Container again.")
        Consent hostDriver,

        @Default("Refuse")
        @JsonPropertyDescription(
                "What to do with a GPU that shows a framebuffer console. TakeOver detaches the console.")
        Consent consoleGpu,

        @Size(max = 64)
        @JsonInclude(JsonInclude.Include.NON_EMPTY)
        @JsonPropertyDescription(
                "The PCI addresses of other devices in a GPU's IOMMU group that may be bound to vfio-pci with it. The host can then no longer use them.")
        List<PciAddress> groupNeighbours,

        @JsonInclude(JsonInclude.Include.NON_NULL)
        @JsonPropertyDescription(
                "What to do with the NVSwitches of a board whose GPUs all have workload Passthrough. Passthrough also binds the switches, or the ConnectX bridge that manages them, to vfio-pci. Host, the default, leaves them on the host.")
        @Nullable
        NvSwitches nvSwitches) {

    public Passthrough {
        groupNeighbours = Objects.requireNonNullElse(groupNeighbours, List.of());
    }

    public boolean takesNvSwitches() {
        return nvSwitches == NvSwitches.PASSTHROUGH;
    }
}
