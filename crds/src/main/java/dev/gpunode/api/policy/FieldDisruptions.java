package dev.gpunode.api.policy;

import java.util.Collections;
import java.util.Map;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;

/** The table of what a change to each field of a policy disrupts. The planner, the plan command and the field reference all read it. */
public final class FieldDisruptions {
    private static final SortedMap<String, Disruption> TABLE = classify();

    private FieldDisruptions() {}

    /** A row also covers the fields below it. The rows of an operand follow from the type of its field. */
    private static SortedMap<String, Disruption> classify() {
        var table = new TreeMap<String, Disruption>();
        put(table, Disruption.NOTHING, "", "rollout", "kubevirt", "foreignPauses", "onLeave", "health");
        put(table, Disruption.DAEMON_SETS, "", "tolerations", "startupTaint");
        put(table, Disruption.ADD_ONS, "", "migStrategy", "hostPaths.kubeletRoot", "metricsExporter.counters");
        put(table, Disruption.ADD_ONS, "validation.", "image", "command");
        put(table, Disruption.DAEMON_SETS, "validation.", "imagePullSecrets");
        put(table, Disruption.SHARING, "", "sharing");
        put(table, Disruption.ALLOCATION, "", "allocation");
        put(table, Disruption.DRIVER, "driver.", "licensing", "rdma", "gdrcopy", "gds");
        put(table, Disruption.SELECTION, "", "nodeSelector", "priority");
        put(table, Disruption.GPUS, "", "workload", "vgpu", "mig", "gpus");
        put(table, Disruption.GPUS, "passthrough.", "hostDriver", "consoleGpu", "groupNeighbours", "nvSwitches");
        put(table, Disruption.DRIVER, "", "restartedAt", "toolkit.cdi");
        put(table, Disruption.DRIVER, "hostPaths.", "containerdSocket", "containerdConfig");
        put(table, Disruption.DRIVER, "hostPaths.", "driverRoot", "toolkitRoot");
        for (var field : OperandsSpec.class.getRecordComponents()) {
            if (PodSettings.class.isAssignableFrom(field.getType())) {
                putOperand(table, field.getName() + ".", field.getType());
            }
        }
        return Collections.unmodifiableSortedMap(table);
    }

    private static void putOperand(Map<String, Disruption> table, String operand, Class<?> settings) {
        var ofNewPod = settings == AddOnSettings.class ? Disruption.ADD_ONS : Disruption.DRIVER;
        put(table, ofNewPod, operand, "source", "image", "version", "env", "envFrom", "resources");
        put(table, Disruption.DAEMON_SETS, operand, "imagePullSecrets");
        var ofPodOptions = settings == AddOnSettings.class ? Disruption.ADD_ONS : Disruption.DAEMON_SETS;
        put(table, ofPodOptions, operand, "podLabels", "podAnnotations", "priorityClassName", "imagePullPolicy");
        if (settings == DriverSettings.class) {
            put(table, ofNewPod, operand, "precompiled", "kernelModuleType");
            put(table, ofNewPod, operand, "moduleParameters", "repositories", "certificates");
        }
    }

    private static void put(Map<String, Disruption> table, Disruption disruption, String parent, String... fields) {
        for (var field : fields) {
            table.put(parent + field, disruption);
        }
    }

    public static SortedMap<String, Disruption> table() {
        return TABLE;
    }

    /** The result is empty if neither the field nor a field above it has a row. */
    public static Optional<Disruption> of(String field) {
        int dot = field.lastIndexOf('.');
        return Optional.ofNullable(TABLE.get(field)).or(() -> dot < 0 ? Optional.empty() : of(field.substring(0, dot)));
    }
}
