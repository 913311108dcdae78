package dev.gpunode.core.operand;

import static dev.gpunode.core.operand.OperandContext.merge;
import static dev.gpunode.core.operand.OperandContext.optional;

import dev.gpunode.api.policy.DriverSettings;
import dev.gpunode.api.policy.PodSettings;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.Workload;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** A container that builds and loads one of NVIDIA's kernel drivers. */
final class DriverOperand extends OperandDefinition {
    private DriverOperand(String name, Workload workload, int templateVersion) {
        super(
                name,
                name,
                OperandRole.DRIVER,
                Set.of(workload),
                Readiness.DRIVER_LOADED,
                new PodTemplate.Resource(templateVersion, name + ".yaml"));
    }

    static DriverOperand forContainers() {
        return new DriverOperand("driver", Workload.CONTAINER, 1);
    }

    static DriverOperand vgpuManager() {
        return new DriverOperand("vgpu-manager", Workload.VGPU, 2);
    }

    @Override
    Optional<PodSettings> settings(OperandContext node) {
        var stack = node.target().stack();
        return stack != null && stack.driver() == Source.MANAGED ? Optional.of(driverSettings(node)) : Optional.empty();
    }

    @Override
    Map<String, String> parameters(OperandContext node) {
        var files = node.stack().subscriptionFiles();
        var moduleType = driverSettings(node).kernelModuleType().name();
        return merge(
                Map.of("moduleType", moduleType.toLowerCase(Locale.ROOT)),
                optional(Subscription.PARAMETER, files == null ? null : String.join(" ", files)));
    }

    /** NVIDIA builds a driver image for each OS, and a precompiled one for each kernel too. */
    @Override
    String tagSuffix(OperandContext node) {
        var stack = node.stack();
        return (stack.kernel() == null ? "" : "-" + stack.kernel()) + (stack.os() == null ? "" : "-" + stack.os());
    }

    private static DriverSettings driverSettings(OperandContext node) {
        return node.software().driverFor(node.has(Workload.VGPU));
    }
}
