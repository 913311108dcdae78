package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.policy.NodeSelector.Operator;
import dev.gpunode.api.policy.NodeSelector.Requirement;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;

/** Divides the nodes by their driver. There is more than one group only if the cluster uses NVIDIADriver objects. */
final class DriverGroups {
    /** A node has these labels only while some policy runs GPU Feature Discovery on it. */
    private static final String DISCOVERED_LABELS =
            "nvidia\\.com/(gpu\\.(product|family|memory|count|machine|compute\\..*)|mig\\.capable|cuda\\..*)";

    private final ImportContext context;
    private final boolean usesObjects;
    private final List<NvidiaDriver> drivers = new ArrayList<>();

    DriverGroups(ImportContext context) {
        this.context = context;
        var settings = context.settings();
        var objects = context.inputs().drivers();
        var setting = settings.isChart() ? NvidiaDriver.CHART_SECTION + ".enabled" : "driver.useNvidiaDriverCRD";
        usesObjects = settings.flag(setting).orElse(!context.hasSettings());
        if (!usesObjects) {
            var text = "GPU Operator also ignores it, because " + setting + " is not true.";
            objects.keySet().forEach(name -> context.notes().check("NVIDIADriver/" + name, text));
            return;
        }
        objects.forEach((name, spec) -> drivers.add(NvidiaDriver.of(name, spec, context)));
        boolean expected = context.hasSettings() && settings.enabled("driver");
        boolean fromChart = settings.isChart()
                && settings.flag(NvidiaDriver.CHART_SECTION + ".deployDefaultCR")
                        .orElse(true);
        if (expected && fromChart && !objects.containsKey("default")) {
            drivers.add(NvidiaDriver.ofChartValues(context));
        }
        if (expected && objects.isEmpty() && !context.options().beside()) {
            var remedy = " too: kubectl get nvidiadrivers -o yaml";
            if (drivers.isEmpty()) {
                context.notes()
                        .lost(
                                setting,
                                "No file has an NVIDIADriver, so the policies run no driver. Import them" + remedy);
            } else {
                context.notes()
                        .check(setting, "If you have more NVIDIADriver objects than the chart's, import them" + remedy);
            }
        }
        // Later groups get a higher priority. GPU Operator prefers every other driver to the default one, and rejects
        // other overlaps.
        drivers.sort(Comparator.comparing((NvidiaDriver driver) -> !driver.isDefault())
                .thenComparing(driver -> driver.selector().size())
                .thenComparing(NvidiaDriver::name));
    }

    /** The names of the NVIDIADriver objects that run this driver. */
    List<String> namesOf(Part part) {
        return drivers.stream()
                .filter(driver -> driver.part() == part)
                .map(NvidiaDriver::name)
                .toList();
    }

    /** Returns the groups, each with the shared fields and its driver. */
    List<NodeGroup> of(Part part, ObjectNode shared) {
        var translator = new SettingsTranslator(context);
        if (!usesObjects) {
            var fields = translator.withDriver(part, shared);
            boolean upgrades = part == Part.DRIVER && context.manages("driver");
            return List.of(NodeGroup.ofAllNodes(upgrades ? translator.withRollout(fields) : fields));
        }
        var own = drivers.stream().filter(driver -> driver.part() == part).toList();
        if (context.options().beside()) {
            return List.of(NodeGroup.ofAllNodes(translator.withOtherDriver(part, "External", shared)));
        }
        var groups = new ArrayList<NodeGroup>();
        // This also marks the driver's section as read, which GPU Operator ignores in favor of the objects.
        var withHostDriver = translator.withOtherDriver(part, "Host", shared);
        if (context.hasSettings()
                && own.stream().noneMatch(driver -> driver.selector().isEmpty())) {
            // GPU Operator runs its other operands on a node that no NVIDIADriver selects.
            groups.add(NodeGroup.ofAllNodes(withHostDriver));
        }
        for (var driver : own) {
            var suffix = driver.isDefault() && groups.isEmpty() ? "" : "-driver-" + driver.name();
            groups.add(new NodeGroup(suffix, requirements(driver), 2 * groups.size(), driver.addTo(shared), null));
        }
        return groups;
    }

    private static List<Requirement> requirements(NvidiaDriver driver) {
        var notes = driver.context().notes();
        var requirements = new ArrayList<Requirement>();
        driver.selector().forEach((label, value) -> {
            requirements.add(new Requirement(label, Operator.IN, List.of(value)));
            if (label.startsWith("feature.node.kubernetes.io/")) {
                notes.check(
                        "nodeSelector." + label,
                        "Node Feature Discovery writes this label. Keep it installed, or select another label.");
            } else if (label.matches(DISCOVERED_LABELS)) {
                notes.check(
                        "nodeSelector." + label,
                        "A new node gets this label only after it has a driver. Select a label of your own.");
            }
        });
        return requirements;
    }
}
