package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Required;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The settings of the operands on a node. Each component is copied from the policy's field of the same name. */
public record OperandsSpec(
        @Required @JsonPropertyDescription(COPIED) DriverSettings driver,
        @JsonPropertyDescription(COPIED) @Nullable DriverSettings vgpuManager,
        @Required @JsonPropertyDescription(COPIED) ToolkitSettings toolkit,
        @Required @JsonPropertyDescription(COPIED) AddOnSettings devicePlugin,
        @Required @JsonPropertyDescription(COPIED) AddOnSettings sandboxDevicePlugin,
        @Required @JsonPropertyDescription(COPIED) AddOnSettings featureDiscovery,
        @Required @JsonPropertyDescription(COPIED) AddOnSettings metricsExporter,
        @Required @JsonPropertyDescription(COPIED) List<PodToleration> tolerations,
        @Required @JsonPropertyDescription(COPIED) HostPaths hostPaths,
        @JsonPropertyDescription(COPIED) @Nullable String startupTaint,
        @JsonPropertyDescription(COPIED) @Nullable MigStrategy migStrategy,
        @JsonPropertyDescription(COPIED) @Nullable String restartedAt,
        @JsonPropertyDescription(COPIED) @Nullable Sharing sharing,
        @JsonPropertyDescription(COPIED) @Nullable ValidationWorkload validation,
        @JsonPropertyDescription(COPIED) @Nullable AllocationMode allocation,
        @JsonPropertyDescription(COPIED) @Nullable AddOnSettings draDriver) {

    private static final String COPIED = "A copy of the policy's field of the same name.";

    static final String DRA_IMAGE = "nvcr.io/nvidia/dra-driver-nvidia-gpu";

    /** A policy without draDriver does not store this default, so changing it would start a revision of such a policy. */
    static final String DRA_VERSION = "v0.5.0";

    public OperandsSpec {
        if (allocation != AllocationMode.DRA) {
            draDriver = null;
        } else if (draDriver == null) {
            draDriver = new AddOnSettings(
                    AddOnSettings.Provider.MANAGED,
                    DRA_IMAGE,
                    DRA_VERSION,
                    List.of(),
                    List.of(),
                    null,
                    null,
                    null,
                    null,
                    null,
                    null,
                    null);
        }
    }

    public boolean usesDra() {
        return allocation == AllocationMode.DRA;
    }

    public boolean usesMps() {
        return sharing != null && sharing.usesMps();
    }

    /** Returns the settings of the vGPU manager for a node with vGPUs, and those of the driver for any other node. */
    public DriverSettings driverFor(boolean vgpus) {
        return vgpus ? Objects.requireNonNullElse(vgpuManager, DriverSettings.NO_IMAGE) : driver;
    }
}
