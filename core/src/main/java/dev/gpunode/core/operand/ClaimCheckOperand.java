package dev.gpunode.core.operand;

import dev.gpunode.api.policy.PodSettings;
import dev.gpunode.api.policy.Workload;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** Checks that a pod with a ResourceClaim can use its GPU. The claim takes a device from the users, so the pod runs only for a moment. */
final class ClaimCheckOperand extends OperandDefinition {

    ClaimCheckOperand() {
        super(
                "claim-check",
                "gpunode-claim-check",
                OperandRole.PROBE,
                Set.of(Workload.CONTAINER),
                Readiness.CHECK_PASSED,
                new PodTemplate.Resource(1, "claim-check.yaml"));
    }

    /** Like the validator, it uses the device plugin's image, which has a shell and no driver files. */
    @Override
    Optional<PodSettings> settings(OperandContext node) {
        return node.software().usesDra() ? Optional.of(node.inPluginImage(List.of())) : Optional.empty();
    }

    @Override
    String policyField() {
        return OperandKind.DEVICE_PLUGIN.policyField();
    }
}
