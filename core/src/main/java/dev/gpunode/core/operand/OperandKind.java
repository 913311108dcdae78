package dev.gpunode.core.operand;

import com.fasterxml.jackson.annotation.JsonValue;
import dev.gpunode.api.node.ResolvedTarget;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;

/** The operands, in the order in which they start. */
public enum OperandKind {
    DRIVER("driver", "driver", 1),
    VGPU_MANAGER("vgpu-manager", "vgpu-manager", 2),
    TOOLKIT("toolkit", "container-toolkit", 1),
    /** Proves that a container can use the GPUs, before any is offered to a pod. */
    VALIDATOR("validator", "gpunode-validator", 1),
    DEVICE_PLUGIN("device-plugin", "device-plugin", 2),
    SANDBOX_DEVICE_PLUGIN("sandbox-device-plugin", "sandbox-device-plugin", 2),
    FEATURE_DISCOVERY("feature-discovery", "gpu-feature-discovery", 2),
    METRICS_EXPORTER("metrics-exporter", "dcgm-exporter", 1);

    /** Node label, written by the agent alone, with the revision that the node runs. The pods carry it too. */
    public static final String LABEL_PREFIX = "operand.gpunode.dev/";

    private static final List<OperandKind> DRIVERS =
            Stream.of(values()).filter(OperandKind::loadsDriver).toList();

    private static final List<OperandKind> USERS =
            Stream.of(values()).filter(kind -> !kind.loadsDriver()).toList();

    private final String text;
    private final String revisionLabel;
    private final String deployLabel;
    private final boolean consumer;
    private final int templateVersion;

    OperandKind(String text, String deployName, int templateVersion) {
        this.templateVersion = templateVersion;
        this.text = text;
        revisionLabel = LABEL_PREFIX + text;
        deployLabel = DeployLabels.PREFIX + deployName;
        consumer = DeployLabels.gatesConsumer(deployLabel);
    }

    /** The revision of each operand that a node's or a pod's labels name. */
    public static Map<OperandKind, String> revisionsIn(Map<String, String> labels) {
        var found = new TreeMap<OperandKind, String>();
        for (var kind : values()) {
            Optional.ofNullable(labels.get(kind.revisionLabel())).ifPresent(revision -> found.put(kind, revision));
        }
        return found;
    }

    public String revisionLabel() {
        return revisionLabel;
    }

    /** The version of its pod template in this release. Raise it with any edit of the template that nodes should get. */
    public int templateVersion() {
        return templateVersion;
    }

    /** Returns the template version that the target lists for this operand, if it lists one. */
    public Optional<Integer> templateIn(ResolvedTarget target) {
        return Optional.ofNullable(target.templates()).map(versions -> versions.get(text));
    }

    /** The switch that admins and other tools know it by. */
    public String deployLabel() {
        return deployLabel;
    }

    /** True for an operand that only uses GPUs, and is paused during a transition. */
    public boolean isAddOn() {
        return this != TOOLKIT && consumer;
    }

    /** Whatever is not known to be something else counts as a driver, and so passes the gate. */
    public boolean loadsDriver() {
        return this != TOOLKIT && this != VALIDATOR && !isAddOn();
    }

    /** True if running pods depend on it, so that the node is drained before it is replaced. */
    public boolean needsDrain() {
        return this == TOOLKIT || loadsDriver();
    }

    public static List<OperandKind> drivers() {
        return DRIVERS;
    }

    /** Those that are not drivers. */
    public static List<OperandKind> users() {
        return USERS;
    }

    @JsonValue
    @Override
    public String toString() {
        return text;
    }
}
