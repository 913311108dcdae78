package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.core.input.BadInputException;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;

/**
 * An NVIDIADriver object, or the one that GPU Operator's chart creates from its values.
 *
 * @param isDefault it serves the nodes that no other one selects
 * @param context its settings have the structure of a ClusterPolicy, so that the same translators read them
 */
record NvidiaDriver(String name, boolean isDefault, Part part, Map<String, String> selector, ImportContext context) {
    static final String CHART_SECTION = "driver.nvidiaDriverCRD";

    private static final List<String> MODULES = List.of("gds", "gdrcopy");
    private static final List<String> POD_OPTIONS = List.of("labels", "annotations", "priorityClassName");

    static NvidiaDriver of(String name, ObjectNode spec, ImportContext cluster) {
        var object = "NVIDIADriver/" + name;
        var notes = cluster.notes()
                .renaming(setting -> object + "." + setting.replaceFirst("^(driver|vgpuManager|daemonsets)\\.", ""));
        return ImportContext.within(object, () -> of(name, spec.deepCopy(), cluster, notes));
    }

    static NvidiaDriver ofChartValues(ImportContext cluster) {
        var settings = cluster.settings();
        var spec = ((ObjectNode) settings.peek("driver").orElseThrow()).deepCopy();
        spec.remove(List.of("nvidiaDriverCRD", "useNvidiaDriverCRD", "nodeSelector"));
        spec.put("default", true);
        Stream.of("driverType", "nodeSelector")
                .forEach(key -> settings.peek(CHART_SECTION + "." + key).ifPresent(value -> spec.set(key, value)));
        MODULES.forEach(key -> settings.peek(key).ifPresent(value -> spec.set(key, value)));
        POD_OPTIONS.forEach(key -> settings.peek("daemonsets." + key).ifPresent(value -> spec.set(key, value)));
        return of("default", spec, cluster, cluster.notes());
    }

    private static NvidiaDriver of(String name, ObjectNode spec, ImportContext cluster, Notes notes) {
        var own = new GpuOperatorSettings(spec, false);
        boolean isDefault = own.flag("default").orElse(false);
        var type = own.text("driverType").orElse("gpu");
        if (!type.matches("gpu|vgpu|vgpu-host-manager")) {
            throw new BadInputException("driverType: must be gpu, vgpu or vgpu-host-manager");
        }
        var part = type.equals("vgpu-host-manager") ? Part.VGPU_MANAGER : Part.DRIVER;
        var selector = new TreeMap<>(own.texts("nodeSelector"));
        selector.remove("nvidia.com/gpu.present", "true");
        if (own.peek("nodeAffinity").isPresent()) {
            notes.check("nodeAffinity", "GPU Operator assigns nodes by nodeSelector alone, and so do the policies.");
        }
        // gpunode's drivers tolerate every taint.
        spec.remove(List.of("default", "driverType", "nodeSelector", "nodeAffinity", "tolerations"));
        var tree = HelmValues.none();
        tree.set(part.section, spec.put("enabled", true));
        MODULES.forEach(key -> tree.set(key, spec.remove(key)));
        POD_OPTIONS.forEach(key -> tree.withObjectProperty("daemonsets").set(key, spec.remove(key)));
        // An NVIDIADriver of an earlier release has no upgrade policy, and uses that of the ClusterPolicy.
        var ownUpgrades = own.peek("upgradePolicy");
        var upgrades = ownUpgrades.or(() -> cluster.settings().peek("driver.upgradePolicy"));
        spec.remove("upgradePolicy");
        upgrades.ifPresent(policy -> tree.withObjectProperty("driver").set("upgradePolicy", policy));
        // An NVIDIADriver has the defaults of the chart. Only in a ClusterPolicy is autoUpgrade off by default.
        boolean chartDefaults = ownUpgrades.isPresent()
                || upgrades.isEmpty()
                || cluster.settings().isChart();
        var settings = new GpuOperatorSettings(tree, chartDefaults);
        return new NvidiaDriver(
                name,
                isDefault,
                part,
                selector,
                new ImportContext(settings, true, cluster.inputs(), cluster.options(), notes));
    }

    /** Adds the driver and its rollout to the fields of a policy. */
    ObjectNode addTo(ObjectNode fields) {
        return ImportContext.within("NVIDIADriver/" + name, () -> {
            var translator = new SettingsTranslator(context);
            var added = translator.withRollout(translator.withDriver(part, fields));
            context.settings().reportUnread(context.notes());
            return added;
        });
    }
}
