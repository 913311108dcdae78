package dev.gpunode.core.operand;

import com.fasterxml.jackson.annotation.JsonValue;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.Disruption;
import dev.gpunode.api.policy.Workload;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;

/**
 * The catalog of operands, in the order in which they start. An operand is a program that gpunode runs on GPU nodes as a DaemonSet.
 *
 * <p>To add one, write an {@link OperandDefinition} and add a constant here.
 */
public enum OperandKind {
    DRIVER(DriverOperand.forContainers()),
    VGPU_MANAGER(DriverOperand.vgpuManager()),
    TOOLKIT(new ToolkitOperand()),
    VALIDATOR(new ValidatorOperand()),
    MPS_CONTROL_DAEMON(new MpsControlDaemonOperand()),
    DEVICE_PLUGIN(new DevicePluginOperand()),
    DRA_DRIVER(new DraDriverOperand()),
    SANDBOX_DEVICE_PLUGIN(new SandboxDevicePluginOperand()),
    FEATURE_DISCOVERY(new FeatureDiscoveryOperand()),
    METRICS_EXPORTER(new MetricsExporterOperand()),
    CLAIM_CHECK(new ClaimCheckOperand());

    /** The prefix of the Node labels that hold each operand's revision. Only the agent writes them. The pods have the same labels. */
    public static final String LABEL_PREFIX = "operand.gpunode.dev/";

    private static final List<OperandKind> DRIVERS =
            Stream.of(values()).filter(OperandKind::loadsDriver).toList();
    private static final List<OperandKind> USERS = Stream.of(values())
            .filter(kind -> !kind.loadsDriver() && kind.role() != OperandRole.PROBE)
            .toList();

    @SuppressWarnings("ImmutableEnumChecker") // A definition holds only constants.
    final OperandDefinition definition;

    private final String revisionLabel;

    OperandKind(OperandDefinition definition) {
        this.definition = definition;
        revisionLabel = LABEL_PREFIX + definition.name;
    }

    /** Returns the operands that load a kernel driver. */
    public static List<OperandKind> drivers() {
        return DRIVERS;
    }

    /** Returns the operands that use a driver and load none, without the probes. */
    public static List<OperandKind> users() {
        return USERS;
    }

    /** Returns the revision of each operand that the labels of a node, a pod or a DaemonSet name. */
    public static Map<OperandKind, String> revisionsIn(Map<String, String> labels) {
        var found = new TreeMap<OperandKind, String>();
        for (var kind : values()) {
            Optional.ofNullable(labels.get(kind.revisionLabel)).ifPresent(revision -> found.put(kind, revision));
        }
        return found;
    }

    public String revisionLabel() {
        return revisionLabel;
    }

    /** Returns the Node label with which admins and other tools turn the operand on and off. */
    public String deployLabel() {
        return definition.deployLabel;
    }

    /** Returns the field of the policy's spec that holds the operand's settings, such as {@code devicePlugin}. */
    public String policyField() {
        return definition.policyField();
    }

    public OperandRole role() {
        return definition.role;
    }

    /** Returns the workloads that the operand serves. */
    public Set<Workload> workloads() {
        return definition.workloads;
    }

    public Readiness readiness() {
        return definition.readiness;
    }

    public PodTemplate template() {
        return definition.template;
    }

    /** Returns the version of the operand's pod template in this release. */
    public int templateVersion() {
        return template().version();
    }

    /** Returns the template version that the target lists for this operand, if it lists one. */
    public Optional<Integer> templateIn(ResolvedTarget target) {
        return Optional.ofNullable(target.templates()).map(versions -> versions.get(definition.name));
    }

    public boolean isAddOn() {
        return role() == OperandRole.ADD_ON;
    }

    public boolean loadsDriver() {
        return role() == OperandRole.DRIVER;
    }

    /** Returns whether running pods depend on the operand, so that the node is drained before it is replaced. */
    public boolean needsDrain() {
        return role().disruption() == Disruption.DRIVER;
    }

    @JsonValue
    @Override
    public String toString() {
        return definition.name;
    }
}
