package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Required;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** How a GPU is divided. What is unset is left alone. */
public record GpuPartitioning(
        @JsonPropertyDescription("MIG instances by profile. Empty means that MIG is off.") @Nullable
        Map<String, Integer> mig,

        @JsonPropertyDescription("vGPUs by type.") @Nullable Map<String, Integer> vgpu,

        @Required
        @JsonPropertyDescription("With vgpu: whether the GPU's virtual functions are on, if its vGPUs need them.")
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

    /** This, and for what it leaves unset, the other. */
    public GpuPartitioning or(GpuPartitioning other) {
        return new GpuPartitioning(
                mig == null ? other.mig : mig,
                vgpu == null ? other.vgpu : vgpu,
                vgpu == null ? other.virtualFunctions : virtualFunctions);
    }
}
