package dev.gpunode.core.operand;

import dev.gpunode.api.policy.PodSettings;
import dev.gpunode.api.policy.Workload;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** The kubelet plugin of NVIDIA's DRA driver, which publishes GPUs and MIG instances in ResourceSlices and prepares their claims. */
final class DraDriverOperand extends OperandDefinition {

    DraDriverOperand() {
        super(
                "dra-driver",
                "dra-driver",
                OperandRole.ADD_ON,
                Set.of(Workload.CONTAINER),
                Readiness.DEVICES_ADVERTISED,
                new PodTemplate.Resource(1, "dra-driver.yaml"));
    }

    @Override
    Optional<PodSettings> settings(OperandContext node) {
        return ifManaged(node.software().draDriver());
    }

    @Override
    Map<String, String> parameters(OperandContext node) {
        return Map.of("kubeletRoot", node.software().hostPaths().kubeletRoot());
    }
}
