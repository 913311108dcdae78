package dev.gpunode.core.operand;

import static dev.gpunode.core.operand.OperandContext.flag;
import static dev.gpunode.core.operand.OperandContext.merge;
import static dev.gpunode.core.operand.OperandContext.optional;

import dev.gpunode.api.policy.PodSettings;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.Workload;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** NVIDIA's device plugin, which advertises GPUs and MIG instances to the kubelet. */
final class DevicePluginOperand extends OperandDefinition {
    DevicePluginOperand() {
        super(
                "device-plugin",
                "device-plugin",
                OperandRole.ADD_ON,
                Set.of(Workload.CONTAINER),
                Readiness.DEVICES_ADVERTISED,
                new PodTemplate.Resource(2, "device-plugin.yaml"));
    }

    @Override
    Optional<PodSettings> settings(OperandContext node) {
        return node.software().usesDra()
                ? Optional.empty()
                : ifManaged(node.software().devicePlugin());
    }

    @Override
    Map<String, String> parameters(OperandContext node) {
        var stack = node.stack();
        var paths = node.software().hostPaths();
        return merge(
                node.runtimeClassParameter(),
                node.migParameter(),
                SharingConfig.parameter(node),
                Map.of("cdi", String.valueOf(stack.cdi()), "kubeletRoot", paths.kubeletRoot()),
                flag("mps", node.software().usesMps()),
                flag("gds", node.software().driver().loadsGds()),
                flag("gdrcopy", node.software().driver().loadsGdrcopy()),
                optional("hostCdiHook", stack.cdiHook()),
                optional("toolkitRoot", stack.toolkit() == Source.HOST ? null : paths.toolkitRoot()));
    }

    @Override
    List<OperandFile> files(Operand operand) {
        return SharingConfig.files(operand);
    }

    @Override
    Map<String, String> derivedValues(Operand operand) {
        boolean toolkitHook = operand.isOn("cdi") && operand.parameters().containsKey("toolkitRoot");
        return Map.of("cdiHook", String.valueOf(toolkitHook), "migStrategy", migStrategyOf(operand));
    }

    /** The plugin's own default is "none". That would advertise a GPU in MIG mode as a whole GPU, which no pod can use. */
    static String migStrategyOf(Operand operand) {
        return operand.parameters().getOrDefault("migStrategy", "mixed");
    }
}
