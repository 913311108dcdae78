package dev.gpunode.api.policy;

import java.util.Map;
import org.jspecify.annotations.Nullable;

/** What a policy asks of one GPU. */
public record GpuUse(
        Workload workload,
        @Nullable Map<String, Integer> vgpu,
        @Nullable Map<String, Integer> mig) {
    static final String VGPU = "The number of vGPUs of each type on every GPU with workload Vgpu, such as {L40-8Q: 6}."
            + " For a MIG-backed type, such as A100-1-5C, gpunode also creates the MIG instance.";
    static final String MIG =
            "The number of MIG instances of each profile on every GPU with workload Container, such as"
                    + " {1g.10gb: 7}. An empty map disables MIG. If it is unset, MIG is not changed, unless gpunode enabled it.";
}
