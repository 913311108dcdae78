package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import io.fabric8.generator.annotation.Max;
import io.fabric8.generator.annotation.Min;
import io.fabric8.generator.annotation.Required;
import io.fabric8.generator.annotation.Size;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A rule that gives some GPUs a workload other than the policy's. */
public record GpuRule(
        @Required
        @JsonPropertyDescription("The GPUs that the rule applies to. A GPU must match every field that is set.")
        Match match,

        @Required @JsonPropertyDescription("The workload that these GPUs are used for.")
        Workload workload,

        @JsonPropertyDescription(GpuUse.VGPU) @Nullable Map<String, Integer> vgpu,
        @JsonPropertyDescription(GpuUse.MIG) @Nullable Map<String, Integer> mig) {
    public GpuUse use() {
        return new GpuUse(workload, vgpu, mig);
    }

    @JsonInclude(JsonInclude.Include.NON_EMPTY)
    public record Match(
            @Size(min = 1, max = 64) @JsonPropertyDescription("The PCI addresses to match, such as 0000:41:00.0.")
            List<PciAddress> addresses,

            @Size(min = 1, max = 64)
            @JsonPropertyDescription("The positions to match. A node's GPUs are numbered from 0 in address order.")
            List<@Min(0) @Max(1023) Integer> indexes,

            @Size(min = 1, max = 64)
            @JsonPropertyDescription("The PCI vendor and device IDs to match, such as 10de:2330.")
            List<DeviceId> deviceIds) {

        public Match {
            addresses = Objects.requireNonNullElse(addresses, List.of());
            indexes = Objects.requireNonNullElse(indexes, List.of());
            deviceIds = Objects.requireNonNullElse(deviceIds, List.of());
        }

        public boolean matches(PciAddress address, int index, DeviceId id) {
            return (addresses.isEmpty() || addresses.contains(address))
                    && (indexes.isEmpty() || indexes.contains(index))
                    && (deviceIds.isEmpty() || deviceIds.contains(id));
        }
    }
}
