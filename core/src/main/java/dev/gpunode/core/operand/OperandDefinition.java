package dev.gpunode.core.operand;

import dev.gpunode.api.policy.AddOnSettings;
import dev.gpunode.api.policy.PodSettings;
import dev.gpunode.api.policy.Workload;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Everything that gpunode knows about one operand. {@link OperandKind} registers the definitions, and {@link MetricsExporterOperand} is a short example. */
abstract class OperandDefinition {
    private static final Pattern AFTER_HYPHEN = Pattern.compile("-(.)");

    final String name;
    final String deployLabel;
    final OperandRole role;
    final Set<Workload> workloads;
    final Readiness readiness;
    final PodTemplate template;

    /**
     * Describes what is the same on every node.
     *
     * @param name names the DaemonSets and the revision label. It is stored, so it must never change
     * @param deployName completes the Node label {@code nvidia.com/gpu.deploy.*} that turns the operand on and off
     * @param workloads the operand runs only on a node that has one of these workloads
     */
    OperandDefinition(
            String name,
            String deployName,
            OperandRole role,
            Set<Workload> workloads,
            Readiness readiness,
            PodTemplate template) {
        this.name = name;
        this.deployLabel = DeployLabels.PREFIX + deployName;
        this.role = role;
        this.workloads = workloads;
        this.readiness = readiness;
        this.template = template;
    }

    /** Returns the policy's settings for the operand. The result is empty if gpunode does not run it on this node. */
    abstract Optional<PodSettings> settings(OperandContext node);

    /** Returns what the pod template needs to know about the policy and the host. The parameters are part of the revision, so adding or changing one replaces the pod on every node that gets it. */
    Map<String, String> parameters(OperandContext node) {
        return Map.of();
    }

    /** Returns further values for the pod template, which follow from the parameters and are not part of the revision. */
    Map<String, String> derivedValues(Operand operand) {
        return Map.of();
    }

    /** Returns the files to mount into the operand's containers. They follow from its parameters. */
    List<OperandFile> files(Operand operand) {
        return List.of();
    }

    /** Returns the text that is appended to the version to form the image's tag. */
    String tagSuffix(OperandContext node) {
        return "";
    }

    /** Returns the RuntimeClasses that must exist for the operand. */
    List<String> runtimeClasses(Operand operand) {
        return operand.runtimeClass().stream().toList();
    }

    /** Returns the name of the operand's field in the policy, which is the operand's name in camel case. */
    String policyField() {
        return AFTER_HYPHEN.matcher(name).replaceAll(letter -> letter.group(1).toUpperCase(Locale.ROOT));
    }

    /** Returns the settings of an add-on if the policy has them and their source is Managed. */
    static Optional<PodSettings> ifManaged(@Nullable AddOnSettings settings) {
        boolean managed = settings != null && settings.source() == AddOnSettings.Provider.MANAGED;
        return managed ? Optional.ofNullable(settings) : Optional.empty();
    }
}
