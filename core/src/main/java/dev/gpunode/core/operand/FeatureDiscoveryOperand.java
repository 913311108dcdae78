package dev.gpunode.core.operand;

import static dev.gpunode.core.operand.OperandContext.merge;

import dev.gpunode.api.policy.PodSettings;
import dev.gpunode.api.policy.Workload;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** NVIDIA's GPU Feature Discovery, which describes the GPUs to Node Feature Discovery. */
final class FeatureDiscoveryOperand extends OperandDefinition {
    FeatureDiscoveryOperand() {
        super(
                "feature-discovery",
                "gpu-feature-discovery",
                OperandRole.ADD_ON,
                Set.of(Workload.CONTAINER),
                Readiness.POD_READY,
                new PodTemplate.Resource(2, "feature-discovery.yaml"));
    }

    @Override
    Optional<PodSettings> settings(OperandContext node) {
        return ifManaged(node.software().featureDiscovery());
    }

    @Override
    Map<String, String> parameters(OperandContext node) {
        return merge(node.runtimeClassParameter(), node.migParameter(), SharingConfig.parameter(node));
    }

    @Override
    List<OperandFile> files(Operand operand) {
        return SharingConfig.files(operand);
    }

    @Override
    Map<String, String> derivedValues(Operand operand) {
        return Map.of("migStrategy", DevicePluginOperand.migStrategyOf(operand));
    }
}
