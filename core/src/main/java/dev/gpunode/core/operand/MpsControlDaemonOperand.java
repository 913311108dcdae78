package dev.gpunode.core.operand;

import dev.gpunode.api.policy.PodSettings;
import dev.gpunode.api.policy.Workload;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** NVIDIA's MPS control daemon. The pods that share a GPU through MPS are its clients, and they fail if it stops. */
final class MpsControlDaemonOperand extends OperandDefinition {
    MpsControlDaemonOperand() {
        super(
                "mps-control-daemon",
                "mps-control-daemon",
                OperandRole.SERVICE,
                Set.of(Workload.CONTAINER),
                Readiness.POD_READY,
                new PodTemplate.Resource(1, "mps-control-daemon.yaml"));
    }

    @Override
    Optional<PodSettings> settings(OperandContext node) {
        return node.software().usesMps() ? Optional.of(node.inPluginImage(List.of())) : Optional.empty();
    }

    @Override
    Map<String, String> parameters(OperandContext node) {
        return OperandContext.merge(node.runtimeClassParameter(), SharingConfig.daemonParameter(node));
    }

    @Override
    List<OperandFile> files(Operand operand) {
        return SharingConfig.files(operand);
    }

    @Override
    String policyField() {
        return OperandKind.DEVICE_PLUGIN.policyField();
    }
}
