package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.policy.HostPaths;
import dev.gpunode.api.policy.Timespan;
import dev.gpunode.cli.migration.OperandTranslator.Part;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Stream;

/**
 * Translates GPU Operator's settings into the fields that all policies of one workload share.
 *
 * @param beside GPU Operator continues to run the operands
 */
record SettingsTranslator(GpuOperatorSettings settings, boolean beside, Notes notes) {
    private static final String UPGRADE = "driver.upgradePolicy";

    /** The ClusterPolicy has the first section, and the chart has the second. */
    private static final List<String> POD_DELETION = List.of(UPGRADE + ".podDeletion", UPGRADE + ".gpuPodDeletion");

    ObjectNode forContainers() {
        var spec = new SpecBuilder(notes);
        var strategy = settings.text("mig.strategy").orElse(settings.isChart() ? "single" : "");
        if (strategy.equals("none")) {
            notes.lost("mig.strategy", "A policy has no strategy none. MIG instances are always advertised.");
        } else if (!strategy.isEmpty()) {
            spec.set("migStrategy", OperandTranslator.capitalize(strategy), "mig.strategy");
        }
        boolean managedDriver = settings.enabled("driver");
        operands(spec, Part.DRIVER, Part.TOOLKIT, Part.DEVICE_PLUGIN, Part.FEATURE_DISCOVERY, Part.EXPORTER);
        settings.flag("cdi.enabled")
                .ifPresent(on -> spec.set("toolkit.cdi", on ? "Enabled" : "Disabled", "cdi.enabled"));
        for (var path : List.of("cdi.default", "cdi.nriPluginEnabled", "driver.useNvidiaDriverCRD")) {
            settings.ignoreIf(path, "false");
        }
        settings.ignoreIf("hostPaths.driverInstallDir", ResolvedStack.MANAGED_DRIVER_ROOT);
        if (!managedDriver) {
            hostPath(spec, "hostPaths.driverInstallDir", "driverRoot", ResolvedStack.MANAGED_DRIVER_ROOT);
        }
        if (settings.enabled("toolkit")) {
            hostPath(spec, "toolkit.installDir", "toolkitRoot", HostPaths.TOOLKIT_ROOT);
        }
        if (settings.peek("dcgm.enabled").isEmpty() && settings.enabled("dcgm")) {
            UnsupportedSettings.report("dcgm", "true", notes);
        }
        common(spec);
        if (managedDriver && !beside) {
            rollout(spec);
        }
        return spec.build();
    }

    ObjectNode forVirtualMachines(Part... parts) {
        var spec = new SpecBuilder(notes);
        operands(spec, parts);
        common(spec);
        return spec.build();
    }

    private void operands(SpecBuilder spec, Part... parts) {
        Stream.of(parts).forEach(part -> new OperandTranslator(part, settings, spec, notes).translate(beside));
    }

    private void common(SpecBuilder spec) {
        var tolerations = settings.list("daemonsets.tolerations").stream()
                .map(SettingsTranslator::toleration)
                .toList();
        if (!tolerations.isEmpty()) {
            spec.set("tolerations", tolerations, "daemonsets.tolerations");
        }
        settings.ignoreIf("daemonsets.priorityClassName", "system-node-critical");
        settings.ignoreIf("operator.runtimeClass", "nvidia");
        settings.ignoreIf("hostPaths.rootFS", "/");
        hostPath(spec, "hostPaths.kubeletRootDir", "kubeletRoot", HostPaths.KUBELET_ROOT);
    }

    /** Converts the value to a string, because YAML reads an unquoted true as a boolean. */
    private static Map<String, Object> toleration(JsonNode written) {
        var fields = new TreeMap<String, Object>();
        written.forEachEntry((key, value) -> {
            if (!value.isNull()) {
                fields.put(key, key.equals("value") ? value.asText() : value);
            }
        });
        return fields;
    }

    private void hostPath(SpecBuilder spec, String setting, String field, String defaultPath) {
        settings.text(setting)
                .filter(path -> !path.equals(defaultPath))
                .ifPresent(path -> spec.set("hostPaths." + field, path, setting));
    }

    private void rollout(SpecBuilder spec) {
        var autoUpgrade = UPGRADE + ".autoUpgrade";
        if (!settings.flag(autoUpgrade).orElse(settings.isChart())) {
            spec.set("rollout.approval", "Manual", autoUpgrade);
            notes.check(autoUpgrade, "It is off, so you must approve each revision: kubectl gpunode approve POLICY");
        }
        maxUnavailable(spec);
        var selector = UPGRADE + ".waitForCompletion.podSelector";
        if (settings.text(selector).isPresent()) {
            spec.set("rollout.pods", "Wait", selector);
            notes.check(selector, "With rollout.pods: Wait, gpunode waits for every GPU pod and evicts none.");
        }
        settings.ignoreIf(UPGRADE + ".waitForCompletion.timeoutSeconds", "0");
        var alsoEvict = new TreeSet<String>();
        for (var section : POD_DELETION) {
            var timeout = section + ".timeoutSeconds";
            settings.number(timeout)
                    .ifPresent(seconds -> spec.set("rollout.drainTimeout", new Timespan(seconds), timeout));
            if (settings.flag(section + ".force").orElse(false)) {
                alsoEvict.add("BarePods");
            }
            if (settings.flag(section + ".deleteEmptyDir").orElse(false)) {
                alsoEvict.add("LocalData");
            }
        }
        if (!alsoEvict.isEmpty()) {
            spec.set("rollout.alsoEvict", alsoEvict, UPGRADE + ".podDeletion");
        }
    }

    /** GPU Operator applies the lower of two limits. Without the nodes, a count cannot be compared with a percentage. */
    private void maxUnavailable(SpecBuilder spec) {
        var setting = UPGRADE + ".maxUnavailable";
        int parallel = settings.number(UPGRADE + ".maxParallelUpgrades").orElse(1);
        var unavailable = settings.text(setting).orElse("25%");
        if (!unavailable.endsWith("%")) {
            int nodes = settings.number(setting).orElseThrow();
            spec.set("rollout.maxUnavailable", parallel == 0 ? nodes : Math.min(parallel, nodes), setting);
        } else if (parallel == 0) {
            spec.set("rollout.maxUnavailable", unavailable, setting);
        } else {
            spec.set("rollout.maxUnavailable", parallel, UPGRADE + ".maxParallelUpgrades");
            if (parallel > 1) {
                notes.dropped(setting, "A policy has only one limit, and import takes it from maxParallelUpgrades.");
            }
        }
    }
}
