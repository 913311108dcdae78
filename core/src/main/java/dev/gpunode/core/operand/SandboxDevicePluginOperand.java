package dev.gpunode.core.operand;

import static dev.gpunode.core.operand.OperandContext.flag;
import static dev.gpunode.core.operand.OperandContext.merge;

import dev.gpunode.api.policy.PodSettings;
import dev.gpunode.api.policy.Workload;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** NVIDIA's device plugin for KubeVirt, which advertises passthrough GPUs and mdev vGPUs. */
final class SandboxDevicePluginOperand extends OperandDefinition {
    SandboxDevicePluginOperand() {
        super(
                "sandbox-device-plugin",
                "sandbox-device-plugin",
                OperandRole.ADD_ON,
                Set.of(Workload.PASSTHROUGH, Workload.VGPU),
                Readiness.DEVICES_ADVERTISED,
                new PodTemplate.Resource(2, "sandbox-device-plugin.yaml"));
    }

    @Override
    Optional<PodSettings> settings(OperandContext node) {
        return ifManaged(node.software().sandboxDevicePlugin());
    }

    @Override
    Map<String, String> parameters(OperandContext node) {
        return merge(node.shellParameters(), flag("vgpu", node.has(Workload.VGPU)));
    }

    @Override
    Map<String, String> derivedValues(Operand operand) {
        return Map.of("devicesMarker", operand.isOn("vgpu") ? "vgpu-devices-ready" : "vfio-pci-ready");
    }
}
