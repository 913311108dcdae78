package dev.gpunode.core.policy;

import dev.gpunode.api.WireNames;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.Workload;
import java.util.Optional;

/** Describes in one line who provides the GPU software of a node. */
public final class StackDescription {
    private StackDescription() {}

    /** The result is empty for a node that needs no NVIDIA driver. */
    public static Optional<String> of(ResolvedTarget target) {
        return Optional.ofNullable(target.stack())
                .map(stack -> target.uses(Workload.VGPU) ? "vGPU manager " + WireNames.of(stack.driver()) : of(stack));
    }

    public static String of(ResolvedStack stack) {
        boolean needsRuntimeClass = stack.runtimeClass() && !stack.cdi() && stack.defaultRuntime() == null;
        return "driver " + WireNames.of(stack.driver()) + ", toolkit " + WireNames.of(stack.toolkit()) + ", CDI "
                + (stack.cdi() ? "on" : "off") + ", " + stack.runtime()
                + (needsRuntimeClass ? "; GPU pods need runtimeClassName: nvidia" : "");
    }
}
