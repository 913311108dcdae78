package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.policy.HostPaths;
import dev.gpunode.api.policy.Timespan;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Stream;

/** Translates GPU Operator's settings into the fields that all policies of one workload share. */
final class SettingsTranslator {
    private static final String UPGRADE = "driver.upgradePolicy";

    /** The ClusterPolicy has the first section, and the chart has the second. */
    private static final List<String> POD_DELETION = List.of(UPGRADE + ".podDeletion", UPGRADE + ".gpuPodDeletion");

    private final ImportContext context;
    private final GpuOperatorSettings settings;
    private final Notes notes;

    SettingsTranslator(ImportContext context) {
        this.context = context;
        settings = context.settings();
        notes = context.notes();
    }

    /** Returns everything but the driver, the MIG strategy and sharing, which can differ between nodes. */
    ObjectNode forContainers() {
        var spec = new SpecBuilder(notes);
        // With DRA, the device plugin keeps its defaults, so that one field takes the nodes back to it.
        if (new DraTranslator(context).translate(spec)) {
            settings.take("devicePlugin");
        } else {
            operands(spec, Part.DEVICE_PLUGIN);
        }
        if (context.inputs().dra().hasNoClusterPolicy()) {
            notes.check(
                    "toolkit",
                    "Your DRA settings have none. gpunode runs a container toolkit if the host has none, and GPU Feature Discovery.");
        } else {
            operands(spec, Part.TOOLKIT, Part.FEATURE_DISCOVERY);
        }
        operands(spec, Part.EXPORTER);
        settings.flag("cdi.enabled")
                .ifPresent(on -> spec.set("toolkit.cdi", on ? "Enabled" : "Disabled", "cdi.enabled"));
        // With CDI, gpunode always makes it the toolkit's default mode. Without CDI, this setting has no effect.
        settings.take("cdi.default");
        settings.ignoreIf("cdi.nriPluginEnabled", "false");
        settings.ignoreIf("devicePlugin.mps.root", "/run/nvidia/mps");
        settings.ignoreIf("hostPaths.driverInstallDir", ResolvedStack.MANAGED_DRIVER_ROOT);
        if (settings.enabled("toolkit")) {
            hostPath(spec, "toolkit.installDir", "toolkitRoot", HostPaths.TOOLKIT_ROOT);
        }
        if (settings.peek("dcgm.enabled").isEmpty() && settings.enabled("dcgm")) {
            UnsupportedSettings.report("dcgm", "true", notes);
        }
        new ValidatorTranslator(context).translate(spec);
        common(spec);
        return spec.build();
    }

    /** Returns everything but the vGPU manager. */
    ObjectNode forVirtualMachines() {
        var spec = new SpecBuilder(notes);
        operands(spec, Part.SANDBOX_PLUGIN);
        common(spec);
        return spec.build();
    }

    /** Adds the driver or the vGPU manager that these settings describe. */
    ObjectNode withDriver(Part part, ObjectNode fields) {
        if (!context.manages(part.section)) {
            return withOtherDriver(part, settings.enabled(part.section) ? "External" : "Host", fields);
        }
        var spec = new SpecBuilder(notes, fields);
        operands(spec, part);
        return spec.build();
    }

    /** Adds a driver that gpunode does not run. */
    ObjectNode withOtherDriver(Part part, String source, ObjectNode fields) {
        var spec = new SpecBuilder(notes, fields);
        spec.set(part.field + ".source", source, part.section + ".enabled");
        settings.take(part.section);
        if (part != Part.DRIVER) {
            return spec.build();
        }
        if (!settings.enabled("driver")) {
            hostPath(spec, "hostPaths.driverInstallDir", "driverRoot", ResolvedStack.MANAGED_DRIVER_ROOT);
        }
        // The host loads these modules, and the device plugin gives their devices to containers.
        pluginFlags(spec, "gds", "GDS_ENABLED", "MOFED_ENABLED");
        pluginFlags(spec, "gdrcopy", "GDRCOPY_ENABLED");
        return spec.build();
    }

    private void pluginFlags(SpecBuilder spec, String section, String... variables) {
        if (settings.enabled(section) && context.manages("devicePlugin")) {
            Stream.of(variables)
                    .forEach(name -> spec.addDefaultVariable(Part.DEVICE_PLUGIN, name, "true", section + ".enabled"));
        }
        settings.take(section);
    }

    ObjectNode withRollout(ObjectNode fields) {
        var spec = new SpecBuilder(notes, fields);
        rollout(spec);
        return spec.build();
    }

    private void operands(SpecBuilder spec, Part... parts) {
        Stream.of(parts).forEach(part -> new OperandTranslator(part, context, spec).translate());
    }

    private void common(SpecBuilder spec) {
        var tolerations = settings.list("daemonsets.tolerations").stream()
                .map(SettingsTranslator::toleration)
                .toList();
        if (!tolerations.isEmpty()) {
            spec.set("tolerations", tolerations, "daemonsets.tolerations");
        }
        // Each managed operand has read these. They do not apply to any other.
        Stream.of("labels", "annotations", "priorityClassName").forEach(key -> settings.take("daemonsets." + key));
        if (!context.manages("driver")) {
            settings.take("operator.use_ocp_driver_toolkit");
        }
        settings.ignoreIf("operator.use_ocp_driver_toolkit", "false");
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
