package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Required;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** How a GPU is partitioned. gpunode does not change a kind of partition whose component is unset. */
public record GpuPartitioning(
        @JsonPropertyDescription(
                "The number of MIG instances of each profile. An empty map means that MIG is disabled.")
        @Nullable
        Map<String, Integer> mig,

        @JsonPropertyDescription("The number of vGPUs of each type.") @Nullable
        Map<String, Integer> vgpu,

        @Required
        @JsonPropertyDescription(
                "True if the GPU's virtual functions are enabled where its vGPUs need them. It applies only if vgpu is set.")
        boolean virtualFunctions) {
    public GpuPartitioning {
        mig = mig == null ? null : new TreeMap<>(mig);
        vgpu = vgpu == null ? null : new TreeMap<>(vgpu);
    }

    public Map<String, Integer> instances() {
        return Objects.requireNonNullElse(mig, Map.of());
    }

    public Map<String, Integer> vgpus() {
        return Objects.requireNonNullElse(vgpu, Map.of());
    }

    public static int total(Map<String, Integer> counts) {
        int total = 0;
        for (int count : counts.values()) {
            total += count;
        }
        return total;
    }

    public boolean hasPartitions() {
        return !instances().isEmpty() || !vgpus().isEmpty();
    }

    /** Returns this partitioning, with its unset components taken from the other. */
    public GpuPartitioning or(GpuPartitioning other) {
        var forVgpus = vgpu == null ? other : this;
        return new GpuPartitioning(mig == null ? other.mig : mig, forVgpus.vgpu, forVgpus.virtualFunctions);
    }
}
