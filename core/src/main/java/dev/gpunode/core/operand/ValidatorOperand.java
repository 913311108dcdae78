package dev.gpunode.core.operand;

import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.policy.PodSettings;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.ValidationWorkload;
import dev.gpunode.api.policy.Workload;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** Checks that a container which is started like a user's can see the GPUs. */
final class ValidatorOperand extends OperandDefinition {
    ValidatorOperand() {
        super(
                "validator",
                "gpunode-validator",
                OperandRole.VALIDATOR,
                Set.of(Workload.CONTAINER),
                Readiness.CHECK_PASSED,
                new PodTemplate.Resource(1, "validator.yaml"));
    }

    /** The validator uses the device plugin's image, which has a shell and no driver files. A target from before the validator existed does not list its template, and runs without it. */
    @Override
    Optional<PodSettings> settings(OperandContext node) {
        if (OperandKind.VALIDATOR.templateIn(node.target()).isEmpty()) {
            return Optional.empty();
        }
        var workload = Optional.ofNullable(node.software().validation());
        return Optional.of(node.inPluginImage(
                workload.map(ValidationWorkload::imagePullSecrets).orElse(List.of())));
    }

    /** If the host's default runtime provides the GPUs, users' pods name no RuntimeClass, so the validator names none. */
    @Override
    Map<String, String> parameters(OperandContext node) {
        var stack = node.stack();
        boolean byDefault = stack.toolkit() == Source.HOST && Boolean.TRUE.equals(stack.defaultRuntime());
        return OperandContext.merge(
                Map.of(Operand.RUNTIME_CLASS, String.valueOf(stack.runtimeClass() && !byDefault)),
                Map.of(Operand.EXTERNAL_TOOLKIT, String.valueOf(stack.toolkit() == Source.EXTERNAL)),
                workloadParameters(node));
    }

    private static Map<String, String> workloadParameters(OperandContext node) {
        var workload = node.software().validation();
        if (workload == null) {
            return Map.of();
        }
        var command = CanonicalJson.tree(workload).withArrayProperty("command").toString();
        var mps = SharingConfig.of(node.target()).filter(it -> it.settings().usesMps());
        return OperandContext.merge(
                Map.of("workloadImage", workload.image(), "workloadCommand", command),
                OperandContext.flag("mig", node.partitionsAGpu()),
                OperandContext.optional(
                        "mps",
                        mps.map(it -> it.advertisedName(SharingConfig.GPU)).orElse(null)));
    }

    @Override
    Map<String, String> derivedValues(Operand operand) {
        // A container that asks for all GPUs does not get the device files of their MIG instances, unless it is
        // privileged.
        var security = operand.isOn("mig")
                ? "{\"privileged\": true}"
                : "{\"allowPrivilegeEscalation\": false, \"capabilities\": {\"drop\": [\"ALL\"]}}";
        var marker = operand.isOn(Operand.EXTERNAL_TOOLKIT) ? "toolkit-ready" : "runtime-ready";
        return Map.of("runtimeMarker", marker, "workloadSecurity", security);
    }

    @Override
    String policyField() {
        return OperandKind.DEVICE_PLUGIN.policyField();
    }
}
