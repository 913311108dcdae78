package dev.gpunode.core.operand;

import static dev.gpunode.core.operand.OperandContext.flag;
import static dev.gpunode.core.operand.OperandContext.merge;
import static dev.gpunode.core.operand.OperandContext.optional;

import dev.gpunode.api.policy.DriverSettings;
import dev.gpunode.api.policy.GpuDirect;
import dev.gpunode.api.policy.PodSettings;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.Workload;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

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
        var settings = driverSettings(node);
        // Custom repositories replace those of the host's subscription.
        var files = settings.repositories() == null ? node.stack().subscriptionFiles() : null;
        // With Auto, the driver could choose the proprietary modules, which GPUDirect Storage cannot use.
        var moduleType = settings.loadsGds() ? DriverSettings.ModuleType.OPEN : settings.kernelModuleType();
        var os = Objects.requireNonNullElse(node.stack().os(), String.valueOf(settings.version()));
        return merge(
                Map.of("moduleType", moduleType.name().toLowerCase(Locale.ROOT)),
                optional(Subscription.PARAMETER, files == null ? null : String.join(" ", files)),
                DriverConfiguration.parameters(settings, os),
                flag("rdma", settings.loadsRdma()),
                flag("hostMofed", settings.loadsRdma() && settings.usesHostMofed()),
                optional("gdsImage", imageOf(settings.gds(), os)),
                optional("gdrcopyImage", imageOf(settings.gdrcopy(), os)));
    }

    @Override
    List<OperandFile> files(Operand operand) {
        return DriverConfiguration.files(operand);
    }

    /** {@code os} is the name of the node's OS, or a version of the driver that ends with it. */
    private static @Nullable String imageOf(GpuDirect.@Nullable Module module, String os) {
        if (module == null || !module.enabled()) {
            return null;
        }
        var suffix = "-" + os.replaceFirst("^.*-(?!micro)", "");
        return Operand.imageOf(
                module.image(), module.version(), module.version().endsWith(suffix) ? "" : suffix);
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
