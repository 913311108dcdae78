package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.policy.HostPaths;
import dev.gpunode.api.policy.Timespan;
import dev.gpunode.cli.migration.OperandTranslator.Part;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Stream;

/** GPU Operator's settings, as the fields that every policy of one workload shares. */
record SettingsTranslator(GpuOperatorSettings settings, boolean beside, List<Note> notes) {
    private static final String UPGRADE = "driver.upgradePolicy";

    ObjectNode forContainers() {
        var draft = new SpecBuilder(notes);
        settings.text("mig.strategy")
                .or(() -> Optional.of("single").filter(usual -> settings.isChart()))
                .ifPresent(strategy -> {
                    if (strategy.equals("none")) {
                        notes.add(Note.lost(
                                "mig.strategy", "A policy has no strategy none: MIG instances are always advertised."));
                    } else {
                        draft.set("migStrategy", capitalised(strategy), "mig.strategy");
                    }
                });
        boolean ownDriver = settings.enabled("driver");
        boolean ownToolkit = settings.enabled("toolkit");
        carry(draft, Part.DRIVER, Part.TOOLKIT, Part.DEVICE_PLUGIN, Part.FEATURE_DISCOVERY, Part.EXPORTER);
        settings.flag("cdi.enabled")
                .ifPresent(on -> draft.set("toolkit.cdi", on ? "Enabled" : "Disabled", "cdi.enabled"));
        List.of("cdi.default", "cdi.nriPluginEnabled", "driver.useNvidiaDriverCRD")
                .forEach(path -> settings.assume(path, "false"));
        settings.assume("hostPaths.driverInstallDir", ResolvedStack.MANAGED_DRIVER_ROOT);
        if (!ownDriver) {
            path(draft, "hostPaths.driverInstallDir", "driverRoot", ResolvedStack.MANAGED_DRIVER_ROOT);
        }
        if (ownToolkit) {
            path(draft, "toolkit.installDir", "toolkitRoot", HostPaths.TOOLKIT_ROOT);
        }
        if (settings.peek("dcgm.enabled").isEmpty() && settings.enabled("dcgm")) {
            notes.add(UnsupportedSettings.about("dcgm"));
        }
        common(draft);
        if (ownDriver && !beside) {
            rollout(draft);
        }
        return draft.fields();
    }

    ObjectNode forMachines(Part... parts) {
        var draft = new SpecBuilder(notes);
        carry(draft, parts);
        common(draft);
        return draft.fields();
    }

    static String capitalised(String word) {
        return word.substring(0, 1).toUpperCase(Locale.ROOT) + word.substring(1).toLowerCase(Locale.ROOT);
    }

    private void carry(SpecBuilder draft, Part... parts) {
        Stream.of(parts).forEach(part -> new OperandTranslator(settings, beside, notes).carry(part, draft));
    }

    private void common(SpecBuilder draft) {
        var tolerations = settings.list("daemonsets.tolerations").stream()
                .map(SettingsTranslator::toleration)
                .toList();
        if (!tolerations.isEmpty()) {
            draft.set("tolerations", tolerations, "daemonsets.tolerations");
        }
        settings.assume("daemonsets.priorityClassName", "system-node-critical");
        settings.assume("operator.runtimeClass", "nvidia");
        settings.assume("hostPaths.rootFS", "/");
        path(draft, "hostPaths.kubeletRootDir", "kubeletRoot", HostPaths.KUBELET_ROOT);
    }

    private static Map<String, Object> toleration(JsonNode written) {
        var fields = new TreeMap<String, Object>();
        written.properties().stream()
                .filter(field -> !field.getValue().isNull())
                .forEach(field -> fields.put(
                        field.getKey(),
                        field.getKey().equals("value") ? field.getValue().asText() : field.getValue()));
        return fields;
    }

    private void path(SpecBuilder draft, String setting, String field, String usual) {
        settings.text(setting)
                .filter(path -> !path.equals(usual))
                .ifPresent(path -> draft.set("hostPaths." + field, path, setting));
    }

    private void rollout(SpecBuilder draft) {
        if (!settings.flag(UPGRADE + ".autoUpgrade").orElse(settings.isChart())) {
            draft.set("rollout.approval", "Manual", UPGRADE + ".autoUpgrade");
            notes.add(Note.check(
                    UPGRADE + ".autoUpgrade", "It is off, so each revision waits for: kubectl gpunode approve POLICY"));
        }
        budget(draft);
        var selector = UPGRADE + ".waitForCompletion.podSelector";
        if (settings.text(selector).isPresent()) {
            draft.set("rollout.pods", "Wait", selector);
            notes.add(Note.check(selector, "rollout.pods: Wait waits for every GPU pod, and never evicts one."));
        }
        settings.assume(UPGRADE + ".waitForCompletion.timeoutSeconds", "0");
        for (var timeout :
                List.of(UPGRADE + ".podDeletion.timeoutSeconds", UPGRADE + ".gpuPodDeletion.timeoutSeconds")) {
            settings.number(timeout)
                    .ifPresent(seconds -> draft.set("rollout.drainTimeout", new Timespan(seconds).toString(), timeout));
        }
        alsoEvict(draft);
    }

    /** The chart says gpuPodDeletion where the ClusterPolicy says podDeletion. */
    private void alsoEvict(SpecBuilder draft) {
        var kinds = new TreeSet<String>();
        for (var section : List.of(UPGRADE + ".podDeletion", UPGRADE + ".gpuPodDeletion")) {
            Map.of(".force", "BarePods", ".deleteEmptyDir", "LocalData").forEach((flag, kind) -> {
                if (settings.flag(section + flag).orElse(false)) {
                    kinds.add(kind);
                }
            });
        }
        if (!kinds.isEmpty()) {
            draft.set("rollout.alsoEvict", kinds, UPGRADE + ".podDeletion");
        }
    }

    /** GPU Operator has two limits, and the lower one counts. A count and a percentage cannot be compared here. */
    private void budget(SpecBuilder draft) {
        var setting = UPGRADE + ".maxUnavailable";
        int parallel = settings.number(UPGRADE + ".maxParallelUpgrades").orElse(1);
        var unavailable = settings.text(setting).orElse("25%");
        if (!unavailable.endsWith("%")) {
            int nodes = settings.number(setting).orElseThrow();
            draft.set("rollout.maxUnavailable", parallel == 0 ? nodes : Math.min(parallel, nodes), setting);
        } else if (parallel == 0) {
            draft.set("rollout.maxUnavailable", unavailable, setting);
        } else {
            draft.set("rollout.maxUnavailable", parallel, UPGRADE + ".maxParallelUpgrades");
            if (parallel > 1) {
                notes.add(Note.dropped(setting, "A policy has one limit, which is taken from maxParallelUpgrades."));
            }
        }
    }
}
