package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import io.fabric8.generator.annotation.Required;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What a policy asks of each of its hosts. */
public record Target(
        @Required @JsonPropertyDescription("What a GPU is used for when no rule matches it.")
        Workload workload,

        @JsonPropertyDescription("The vGPUs of such a GPU.") @Nullable
        Map<String, Integer> vgpu,

        @JsonPropertyDescription("The MIG instances of such a GPU.") @Nullable
        Map<String, Integer> mig,

        @Required @JsonPropertyDescription("Exceptions; the first match wins.")
        List<GpuRule> gpus,

        @Required @JsonPropertyDescription("What may be taken along on the way to vfio-pci.")
        Passthrough passthrough,

        @Required @JsonPropertyDescription("The programs that the node runs.")
        OperandsSpec software) {

    /** Every rule's use, and last the default. */
    public List<GpuUse> uses() {
        return Stream.concat(gpus.stream().map(GpuRule::use), Stream.of(new GpuUse(workload, vgpu, mig)))
                .toList();
    }

    public GpuUse useOf(PciAddress address, int index, DeviceId id) {
        return gpus.stream()
                .filter(rule -> rule.match().matches(address, index, id))
                .findFirst()
                .map(GpuRule::use)
                .orElse(new GpuUse(workload, vgpu, mig));
    }

    public List<DeviceId> deviceIds() {
        return gpus.stream()
                .flatMap(rule -> rule.match().deviceIds().stream())
                .distinct()
                .toList();
    }
}
