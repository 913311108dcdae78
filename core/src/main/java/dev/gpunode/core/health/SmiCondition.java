package dev.gpunode.core.health;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.policy.FaultClass;

/** What nvidia-smi can show to be wrong with a GPU. */
public enum SmiCondition {
    RESET_REQUIRED("ResetRequired", FaultClass.RESET, "the driver asks for the GPU to be drained or reset"),
    REBOOT_REQUIRED("RebootRequired", FaultClass.REBOOT, "the driver asks for a reboot or a bus reset"),
    ROW_REMAP_PENDING("RowRemapPending", FaultClass.RESET, "a faulty memory row stays in use until a reset"),
    PAGE_RETIREMENT_PENDING(
            "PageRetirementPending", FaultClass.RESET, "a faulty memory page stays in use until a reset"),
    ROW_REMAP_FAILED("RowRemapFailed", FaultClass.SERVICE, "a faulty memory row cannot be replaced"),
    SRAM_THRESHOLD("SramThresholdExceeded", FaultClass.SERVICE, "the SRAM has had too many uncorrectable errors"),
    /** The Xid of each such error says what it needs. */
    UNCORRECTED_ERRORS("UncorrectedEccErrors", FaultClass.IGNORE, "the memory has had uncorrectable errors"),
    FABRIC_NOT_READY(
            "FabricNotReady",
            FaultClass.REBOOT,
            "the GPU has not joined the NVLink fabric, although Fabric Manager is running"),
    /** A reset needs nvidia-smi too, so only a reboot is left. */
    HUNG("NvidiaSmiHung", FaultClass.REBOOT, "nvidia-smi hangs when it is asked about the GPU");

    private final String code;
    private final FaultClass faultClass;
    private final String description;

    SmiCondition(String code, FaultClass faultClass, String description) {
        this.code = code;
        this.faultClass = faultClass;
        this.description = description;
    }

    Finding on(PciAddress gpu) {
        return Finding.of(gpu, Fault.Origin.NVIDIA_SMI, code, faultClass, description);
    }

    /** Whether a healthy GPU can show it for a while. */
    boolean mayBeTransient() {
        return this == FABRIC_NOT_READY || this == HUNG;
    }
}
