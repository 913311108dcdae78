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
        @JsonPropertyDescription(COPIED) @Nullable ValidationWorkload validation) {

    private static final String COPIED = "A copy of the policy's field of the same name.";

    public boolean usesMps() {
        return sharing != null && sharing.usesMps();
    }

    /** Returns the settings of the vGPU manager for a node with vGPUs, and those of the driver for any other node. */
    public DriverSettings driverFor(boolean vgpus) {
        return vgpus ? Objects.requireNonNullElse(vgpuManager, DriverSettings.NO_IMAGE) : driver;
    }
}
