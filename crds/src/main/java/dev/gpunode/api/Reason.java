package dev.gpunode.api;

import com.fasterxml.jackson.annotation.JsonCreator;
import com.fasterxml.jackson.annotation.JsonValue;
import java.util.Arrays;
import java.util.Map;
import java.util.stream.Collectors;

/** The reason why a node or a policy is Ready or not. docs/reference/reasons.md gives the remedy for each. */
public enum Reason {
    CONVERGED("Converged", false),
    NO_POLICY("NoPolicy", false),
    NO_NODE_SELECTED("NoNodeSelected", false),
    LEAVING("Leaving", false),
    LEFT("Left", false),

    HOST_DRIVER_PRESENT("HostDriverPresent", true),
    NO_IOMMU("NoIommu", true),
    SHARED_IOMMU_GROUP("SharedIommuGroup", true),
    CONSOLE_GPU("ConsoleGpu", true),
    NO_GPU_MATCHED("NoGpuMatched", true),
    VFIO_UNAVAILABLE("VfioUnavailable", true),
    DRIVER_VERSION_REQUIRED("DriverVersionRequired", true),
    DRIVER_NOT_LOADED("DriverNotLoaded", true),
    HOST_DRIVER_MISSING("HostDriverMissing", true),
    HOST_TOOLKIT_MISSING("HostToolkitMissing", true),
    HOST_TOOLKIT_PRESENT("HostToolkitPresent", true),
    RUNTIME_NOT_CONFIGURED("RuntimeNotConfigured", true),
    UNSUPPORTED_RUNTIME("UnsupportedRuntime", true),
    CDI_UNAVAILABLE("CdiUnavailable", true),
    INVALID_DRIVER_VERSION("InvalidDriverVersion", true),
    DRIVER_MODULE_MISSING("DriverModuleMissing", true),
    DRIVER_VERSION_MISMATCH("DriverVersionMismatch", true),
    UNSUPPORTED_PROFILE("UnsupportedProfile", true),
    FABRIC_MANAGER_MISSING("FabricManagerMissing", true),
    CONFLICTING_MANAGER("ConflictingManager", true),
    UNSUPPORTED_SETTING("UnsupportedSetting", true),
    DRA_UNAVAILABLE("DraUnavailable", true),
    DRIVER_TOO_OLD("DriverTooOld", true),
    NETWORK_DRIVER_MISSING("NetworkDriverMissing", false),

    IMAGE_PULL_FAILED("ImagePullFailed", true),
    OPERAND_REJECTED("OperandRejected", true),
    JOURNAL_TOO_LARGE("JournalTooLarge", true),
    PREPARING("Preparing", false),
    WAITING_FOR_AGENT("WaitingForAgent", false),
    WAITING_FOR_BUDGET("WaitingForBudget", false),
    AWAITING_APPROVAL("AwaitingApproval", false),
    OUTSIDE_WINDOW("OutsideWindow", false),
    SUSPENDED("Suspended", false),
    POLICY_LOST("PolicyLost", false),
    WAITING_FOR_VIRTUAL_MACHINES("WaitingForVirtualMachines", false),
    DRAIN_BLOCKED("DrainBlocked", false),
    DEVICE_IN_USE("DeviceInUse", false),
    FOREIGN_PAUSE("ForeignPause", false),
    TRANSITIONING("Transitioning", false),
    RETRYING("Retrying", false),
    OPERAND_NOT_READY("OperandNotReady", false),
    NOT_ADVERTISED("NotAdvertised", false),
    TEMPLATE_WAITING("TemplateWaiting", false),
    NOT_PERMITTED("NotPermitted", true),
    VGPUS_NOT_KEPT("VgpusNotKept", true),

    TRANSITION_FAILED("TransitionFailed", true),
    VALIDATION_FAILED("ValidationFailed", true),
    ROLLOUT_HALTED("RolloutHalted", true),
    LABEL_REENABLED("LabelReenabled", true),
    OPERAND_DISABLED("OperandDisabled", true),
    AGENT_LOST("AgentLost", true),
    DEVICE_MISSING("DeviceMissing", true),
    REBOOT_REQUIRED("RebootRequired", true),
    POLICY_CONFLICT("PolicyConflict", true),
    JOURNAL_UNREADABLE("JournalUnreadable", true),
    UNKNOWN_SPEC_FIELD("UnknownSpecField", true),
    HOST_UNREADABLE("HostUnreadable", true),
    AGENT_ERROR("AgentError", true),

    REBOOTING("Rebooting", false),
    NO_GPU_FAULT("NoGpuFault", false),
    GPU_UNHEALTHY("GpuUnhealthy", true),
    REPAIRING("Repairing", false),
    NEEDS_SERVICE("NeedsService", true),
    REPAIRS_HALTED("RepairsHalted", true),
    // These reasons are warnings, and block nothing.
    NO_DRIVER_IMAGE("NoDriverImage", false),
    SIGNED_MODULES_ONLY("SignedModulesOnly", false),
    GPU_NOT_SUPPORTED("GpuNotSupported", false),
    NV_SWITCHES_NOT_PASSED("NvSwitchesNotPassed", false),
    GUEST_NEEDS_FABRIC_MANAGER("GuestNeedsFabricManager", false),
    SETTING_IGNORED("SettingIgnored", false),

    /** Stands for any reason that a later release wrote. */
    UNKNOWN("Unknown", false);

    private static final Map<String, Reason> BY_TEXT =
            Arrays.stream(values()).collect(Collectors.toMap(Reason::toString, reason -> reason));

    private final String text;
    private final boolean needsAdmin;

    Reason(String text, boolean needsAdmin) {
        this.text = text;
        this.needsAdmin = needsAdmin;
    }

    @JsonCreator
    public static Reason of(String text) {
        return BY_TEXT.getOrDefault(text, UNKNOWN);
    }

    /** Returns true if waiting will not help. Such a reason sets the condition Stalled instead of Reconciling. */
    public boolean needsAdmin() {
        return needsAdmin;
    }

    @JsonValue
    @Override
    public String toString() {
        return text;
    }
}
