package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.policy.NodeSelector;
import dev.gpunode.api.policy.NodeSelector.Operator;
import dev.gpunode.api.policy.NodeSelector.Requirement;
import dev.gpunode.cli.migration.DeviceConfig.Kind;
import dev.gpunode.core.input.BadInputException;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Generates one policy for each configuration that GPU Operator's node labels can select. */
public final class PolicyImporter {
    /** The syntax of a label's name, and of a label's value that is not empty. */
    public static final String LABEL_VALUE = "[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?";

    private static final String WORKLOAD_LABEL = "nvidia.com/gpu.workload.config";
    private static final String CONTAINER = "container";
    private static final String PASSTHROUGH = "vm-passthrough";
    private static final String VGPU = "vm-vgpu";
    private static final List<String> WORKLOADS = List.of(CONTAINER, PASSTHROUGH, VGPU);

    private final ImportContext context;
    private final ImportInputs inputs;
    private final Notes notes;
    private final GpuOperatorSettings settings;
    private final boolean hasNodes;
    private final PolicyList policies;

    /**
     * The options of the command.
     *
     * @param prefix the start of every policy's name
     * @param nodeLabels the labels that every policy requires of a node
     * @param beside GPU Operator continues to run the operands
     * @param namespace the namespace of gpunode
     * @param driverVersion the version of a driver whose settings name none
     */
    public record Options(
            String prefix,
            Map<String, String> nodeLabels,
            boolean beside,
            String namespace,
            @Nullable String driverVersion) {}

    private PolicyImporter(ImportInputs inputs, Options options) {
        this.inputs = inputs;
        notes = inputs.notes();
        var given = inputs.settings();
        settings = given.orElseGet(() -> new GpuOperatorSettings(HelmValues.none(), true));
        context = new ImportContext(settings, given.isPresent(), inputs, options, notes);
        hasNodes = !inputs.nodes().isEmpty();
        policies = new PolicyList(options, notes);
    }

    public static ImportResult run(ImportInputs inputs, Options options) {
        return new PolicyImporter(inputs, options).run();
    }

    private ImportResult run() {
        var migs = inputs.configs(Kind.MIG, settings);
        var vgpus = inputs.configs(Kind.VGPU, settings);
        var exporter = new ExporterTranslator(context);
        var chartValues = HelmValues.none();
        if (context.hasSettings() || !inputs.drivers().isEmpty()) {
            chartValues = exporter.chartValues();
            importSettings(migs, vgpus);
        } else {
            importConfigsOnly(migs, vgpus);
        }
        var configMaps = exporter.configMap().stream().toList();
        inputs.configMaps().reportUnused(notes);
        return new ImportResult(policies.toList(), configMaps, chartValues, notes.toList());
    }

    private void importConfigsOnly(List<DeviceConfig> migs, List<DeviceConfig> vgpus) {
        if (migs.isEmpty()
                && vgpus.isEmpty()
                && inputs.configMaps().unusedWithSharing().isEmpty()) {
            throw new BadInputException(
                    "the files contain no GPU Operator settings; add a ClusterPolicy, Helm values, an NVIDIADriver,"
                            + " a vGPU or MIG configuration, or the device plugin's ConfigMap, or use --key to say where the values are");
        }
        var allNodes = List.of(NodeGroup.ofAllNodes(HelmValues.none()));
        var containerNodes = workloadIs(CONTAINER, CONTAINER);
        var groups = byPluginConfig(allNodes, containerNodes);
        addPlain(
                "Container",
                containerNodes,
                groups.stream().filter(group -> group.plugin() != null).toList());
        addPartitioned(Kind.MIG, migs, containerNodes, groups);
        addPartitioned(Kind.VGPU, vgpus, workloadIs(VGPU, CONTAINER), allNodes);
    }

    private void importSettings(List<DeviceConfig> migs, List<DeviceConfig> vgpus) {
        var translator = new SettingsTranslator(context);
        var drivers = new DriverGroups(context);
        boolean sandbox = settings.enabled("sandboxWorkloads")
                || (!context.hasSettings()
                        && !drivers.namesOf(Part.VGPU_MANAGER).isEmpty());
        var defaultWorkload = sandbox ? defaultWorkload() : CONTAINER;
        var containerNodes = sandbox ? workloadIs(CONTAINER, defaultWorkload) : List.<Requirement>of();
        var groups = byPluginConfig(drivers.of(Part.DRIVER, translator.forContainers()), containerNodes);
        addPlain("Container", containerNodes, groups);
        addPartitioned(Kind.MIG, migs, containerNodes, groups);
        if (sandbox) {
            importSandbox(translator.forVirtualMachines(), drivers, vgpus, defaultWorkload);
        } else {
            // Without sandbox workloads, GPU Operator runs none of these.
            List.of("sandboxWorkloads", "vfioManager", "vgpuManager", "vgpuDeviceManager", "sandboxDevicePlugin")
                    .forEach(settings::take);
            var unused = "sandboxWorkloads is off, so no node uses it.";
            vgpus.forEach(config -> notes.dropped(config.setting(), unused));
            drivers.namesOf(Part.VGPU_MANAGER).forEach(name -> notes.dropped("NVIDIADriver/" + name, unused));
        }
        if (!context.hasSettings()) {
            notes.check(
                    "ClusterPolicy", "You gave none, so the other operands have the chart's defaults. Import it too.");
        }
        settings.reportUnread(notes);
    }

    /** Divides each group by the configuration of the device plugin. */
    private List<NodeGroup> byPluginConfig(List<NodeGroup> groups, List<Requirement> nodes) {
        var choices = new PluginConfigs(context)
                .choices(List.copyOf(nodesMatching(nodes).values()));
        var translator = new SharingTranslator(context);
        return groups.stream()
                .flatMap(group -> choices.stream().map(choice -> translator.narrow(group, choice)))
                .toList();
    }

    private void importSandbox(
            ObjectNode shared, DriverGroups drivers, List<DeviceConfig> vgpus, String defaultWorkload) {
        if (!settings.text("sandboxWorkloads.mode").orElse("kubevirt").equals("kubevirt")) {
            notes.lost("sandboxWorkloads.mode", "The policies prepare GPUs for KubeVirt, not for Kata.");
        }
        addPlain("Passthrough", workloadIs(PASSTHROUGH, defaultWorkload), List.of(NodeGroup.ofAllNodes(shared)));
        addPartitioned(Kind.VGPU, vgpus, workloadIs(VGPU, defaultWorkload), drivers.of(Part.VGPU_MANAGER, shared));
        boolean hasManager = settings.enabled("vgpuManager")
                || !drivers.namesOf(Part.VGPU_MANAGER).isEmpty();
        reportVgpuNodesWithoutPolicy(vgpus, defaultWorkload, hasManager);
        if (!context.options().beside() && !settings.enabled("vfioManager")) {
            notes.check("vfioManager.enabled", "It is off, but the policy for vm-passthrough binds GPUs to vfio-pci.");
        }
    }

    private String defaultWorkload() {
        var setting = "sandboxWorkloads.defaultWorkload";
        var workload = settings.text(setting).orElse(CONTAINER);
        if (WORKLOADS.contains(workload)) {
            return workload;
        }
        notes.check(setting, "It is not one of " + WORKLOADS + ", so nodes with no workload label run containers.");
        return CONTAINER;
    }

    /** If the files have Nodes and the manager is enabled, {@link #reportUndefined} has named what is missing. */
    private void reportVgpuNodesWithoutPolicy(List<DeviceConfig> configs, String defaultWorkload, boolean hasManager) {
        boolean inUse = defaultWorkload.equals(VGPU) || hasManager;
        var fallback = defaultConfig(Kind.VGPU);
        if (!settings.enabled(Kind.VGPU.manager)) {
            var vgpuNodes = nodesMatching(workloadIs(VGPU, defaultWorkload));
            notes.add(
                    lostIf(hasNodes ? !vgpuNodes.isEmpty() : inUse),
                    "vgpuDeviceManager.enabled",
                    "It is off, so the vGPU types are unknown and no policy selects vm-vgpu nodes."
                            + " Write a policy with workload Vgpu for them.");
        } else if (!hasNodes && configs.isEmpty()) {
            var text =
                    "You gave none, so no policy selects vm-vgpu nodes. If you have any, also import that ConfigMap.";
            notes.add(lostIf(inUse), Kind.VGPU.key(), text);
        } else if (!hasNodes
                && configs.stream().noneMatch(config -> config.name().equals(fallback))) {
            var text = "No file defines it, so no policy selects vm-vgpu nodes without the label " + Kind.VGPU.label();
            notes.add(lostIf(defaultWorkload.equals(VGPU)), Kind.VGPU.key() + "." + fallback, text + ".");
        }
    }

    private static Note.Kind lostIf(boolean lost) {
        return lost ? Note.Kind.LOST : Note.Kind.CHECK;
    }

    /** The configuration of a node that has no label to select one. */
    private String defaultConfig(Kind kind) {
        return settings.text(kind.manager + ".config.default").orElse(kind.defaultConfig);
    }

    /** Adds a policy for each group and each vGPU or MIG configuration. */
    private void addPartitioned(
            Kind kind, List<DeviceConfig> configs, List<Requirement> nodes, List<NodeGroup> groups) {
        var fallback = defaultConfig(kind);
        if (!settings.enabled(kind.manager)) {
            configs.forEach(config -> notes.dropped(config.setting(), kind.manager + " is off, so no node uses it."));
            return;
        }
        for (var config : configs) {
            if (!config.name().matches(LABEL_VALUE)) {
                notes.dropped(config.setting(), "Its name is not a valid label value, so no node can select it.");
                continue;
            }
            boolean used =
                    addIfUsed(config, config.name(), and(nodes, kind.label(), Operator.IN, config.name()), groups);
            if (kind == Kind.VGPU && config.name().equals(fallback)) {
                used |= addIfUsed(config, "unlabelled", and(nodes, kind.label(), Operator.DOES_NOT_EXIST), groups);
            }
            if (!used) {
                notes.dropped(config.setting(), "None of the Nodes in the files uses it.");
            }
        }
        reportUndefined(kind, configs, nodes);
    }

    /** Reports the configurations that nodes use and that no policy covers. */
    private void reportUndefined(Kind kind, List<DeviceConfig> configs, List<Requirement> nodes) {
        boolean mig = kind == Kind.MIG;
        var fallback = defaultConfig(kind);
        var effect = mig ? "Those nodes keep their MIG layout until they reboot." : "No policy selects those nodes.";
        for (var labels : nodesMatching(nodes).values()) {
            var name = labels.getOrDefault(kind.label(), fallback);
            boolean defined = configs.stream().anyMatch(config -> config.name().equals(name));
            if (!defined && !(mig && name.equals(kind.defaultConfig))) {
                notes.lost(kind.label() + "=" + name, "Some nodes use it, but no file defines it. " + effect);
            }
        }
        if (mig && configs.isEmpty() && context.hasSettings() && !hasNodes) {
            notes.check(kind.key(), "You gave none. If any node uses MIG, also import that ConfigMap.");
        }
        if (mig && !fallback.equals(kind.defaultConfig)) {
            var text = "A MIG policy selects only nodes with the label " + kind.label() + ".";
            notes.lost("migManager.config.default", text);
        }
    }

    /**
     * Returns false if the files have Nodes, and none of them uses the configuration. Otherwise every group gets a policy, so
     * that a node which is labelled later does not fall to the policy of another driver.
     */
    private boolean addIfUsed(DeviceConfig config, String name, List<Requirement> nodes, List<NodeGroup> groups) {
        var users = nodesMatching(nodes);
        if (hasNodes && users.isEmpty()) {
            return false;
        }
        for (var group : groups) {
            var members = new TreeMap<>(users);
            members.values()
                    .removeIf(labels -> !group.selects(labels)
                            || groups.stream()
                                    .anyMatch(other -> other.priority() > group.priority() && other.selects(labels)));
            var models = inputs.deviceIdsOn((members.isEmpty() ? users : members).keySet());
            // The plain container policy selects the same nodes as a MIG policy.
            int priority = config.kind() == Kind.MIG ? 1 : 0;
            new PartitionTranslator(config, notes)
                    .fields(models)
                    .ifPresent(fields ->
                            add(config.kind().field + "-" + name, nodes, group, priority, fields, config.setting()));
        }
        return true;
    }

    /** Ignores {@code --node-label}, because an admin adds that label to one node after another during the migration. */
    private Map<String, Map<String, String>> nodesMatching(List<Requirement> requirements) {
        var selector = NodeSelector.ofLabels(Map.of("nvidia.com/gpu.present", "true"), requirements);
        var nodes = new TreeMap<>(inputs.nodes());
        nodes.values().removeIf(labels -> !selector.selects(labels));
        return nodes;
    }

    /** The priority is added to that of the group. */
    private void add(
            String purpose,
            List<Requirement> nodes,
            NodeGroup group,
            int priority,
            ObjectNode workload,
            String setting) {
        ObjectNode fields = workload.deepCopy().setAll(group.fields());
        if (group.priority() + priority > 0) {
            fields.put("priority", group.priority() + priority);
        }
        if (fields.path("workload").asText().equals("Container")) {
            fields = new SharingTranslator(context).withSharing(fields, group.plugin());
        }
        policies.add(
                purpose + group.suffix(),
                Stream.concat(nodes.stream(), group.nodes().stream()).toList(),
                fields,
                setting);
    }

    /** A node gets the default workload if it has no workload label, or a label with an unknown value. */
    private static List<Requirement> workloadIs(String workload, String defaultWorkload) {
        var others = WORKLOADS.stream().filter(other -> !other.equals(workload)).toList();
        return workload.equals(defaultWorkload)
                ? List.of(new Requirement(WORKLOAD_LABEL, Operator.NOT_IN, others))
                : List.of(new Requirement(WORKLOAD_LABEL, Operator.IN, List.of(workload)));
    }

    private void addPlain(String workload, List<Requirement> nodes, List<NodeGroup> groups) {
        var fields = HelmValues.none().put("workload", workload);
        groups.forEach(group -> add(workload.toLowerCase(Locale.ROOT), nodes, group, 0, fields, "the settings"));
    }

    private static List<Requirement> and(List<Requirement> first, String label, Operator operator, String... values) {
        var last = new Requirement(label, operator, List.of(values));
        return Stream.concat(first.stream(), Stream.of(last)).toList();
    }
}
