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
        @Required @JsonPropertyDescription("The workload of a GPU that no rule matches.")
        Workload workload,

        @JsonPropertyDescription("The vGPUs of a GPU that no rule matches.") @Nullable
        Map<String, Integer> vgpu,

        @JsonPropertyDescription("The MIG instances of a GPU that no rule matches.") @Nullable
        Map<String, Integer> mig,

        @Required
        @JsonPropertyDescription(
                "Rules that give some GPUs a different workload. The first rule that matches a GPU applies.")
        List<GpuRule> gpus,

        @Required @JsonPropertyDescription("Options for binding GPUs to vfio-pci.")
        Passthrough passthrough,

        @Required @JsonPropertyDescription("The settings of the operands.")
        OperandsSpec software) {

    /** Returns the use of each rule, followed by the policy's default. */
    public List<GpuUse> uses() {
        return Stream.concat(gpus.stream().map(GpuRule::use), Stream.of(new GpuUse(workload, vgpu, mig)))
                .toList();
    }

    public GpuUse useOf(PciAddress address, int index, DeviceId id) {
        var matching = gpus.stream().filter(rule -> rule.match().matches(address, index, id));
        return matching.findFirst().map(GpuRule::use).orElse(new GpuUse(workload, vgpu, mig));
    }

    public List<DeviceId> deviceIds() {
        var ids = gpus.stream().flatMap(rule -> rule.match().deviceIds().stream());
        return ids.distinct().toList();
    }
}
