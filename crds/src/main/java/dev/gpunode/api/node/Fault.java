package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.policy.FaultClass;
import io.fabric8.generator.annotation.Required;
import java.time.Instant;

/** Something that is wrong with one GPU or NVSwitch. */
public record Fault(
        @Required @JsonPropertyDescription("The PCI address of the GPU or the NVSwitch.")
        PciAddress device,

        @Required @JsonPropertyDescription("Where the agent found the fault.")
        Origin source,

        @Required @JsonPropertyDescription("The number of the Xid or SXid, or a stable name for the finding.")
        String code,

        @Required @JsonPropertyDescription("What it takes to repair the fault.")
        FaultClass faultClass,

        @Required @JsonPropertyDescription("The time at which the agent first saw the fault.")
        Instant since,

        @Required @JsonPropertyDescription("What the fault means.")
        String description) {

    public enum Origin {
        @JsonProperty("Xid")
        XID,
        @JsonProperty("SXid")
        SXID,
        /** A message of the driver that has no Xid. */
        @JsonProperty("KernelLog")
        KERNEL_LOG,
        @JsonProperty("NvidiaSmi")
        NVIDIA_SMI,
        @JsonProperty("Pcie")
        PCIE,
        /** The GPU did not work after a repair. */
        @JsonProperty("Repair")
        REPAIR
    }

    public Fault withClass(FaultClass newClass) {
        return new Fault(device, source, code, newClass, since, description);
    }

    /** Returns the code as people write it, such as Xid 79. */
    public String name() {
        return switch (source) {
            case XID -> "Xid " + code;
            case SXID -> "SXid " + code;
            case KERNEL_LOG, NVIDIA_SMI, PCIE, REPAIR -> code;
        };
    }

    @Override
    public String toString() {
        return name() + " on " + device + " (" + description + ")";
    }
}
