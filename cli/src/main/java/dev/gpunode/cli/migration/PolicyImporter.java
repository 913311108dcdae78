package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.policy.NodeSelector;
import dev.gpunode.api.policy.NodeSelector.Operator;
import dev.gpunode.api.policy.NodeSelector.Requirement;
import dev.gpunode.cli.migration.DeviceConfig.Kind;
import dev.gpunode.cli.migration.OperandTranslator.Part;
import dev.gpunode.cli.text.Serializer;
import dev.gpunode.core.input.BadInputException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;

/** Generates one policy for each configuration that GPU Operator's node labels can select. */
public final class PolicyImporter {
    /** The syntax of a label's name, and of a label's value that is not empty. */
    public static final String LABEL_VALUE = "[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?";

    private static final String WORKLOAD_LABEL = "nvidia.com/gpu.workload.config";
    private static final String CONTAINER = "container";
    private static final String PASSTHROUGH = "vm-passthrough";
    private static final String VGPU = "vm-vgpu";
    private static final List<String> WORKLOADS = List.of(CONTAINER, PASSTHROUGH, VGPU);
    private static final int MAX_NAME_LENGTH = 63;

    private final ImportInputs inputs;
    private final Options options;
    private final Notes notes;
    private final GpuOperatorSettings settings;
    private final boolean hasSettings;
    private final boolean hasNodes;
    private final Map<String, ObjectNode> policies = new LinkedHashMap<>();

    /**
     * The options of the command.
     *
     * @param prefix the start of every policy's name
     * @param nodeLabels the labels that every policy requires of a node
     * @param beside GPU Operator continues to run the operands
     */
    public record Options(String prefix, Map<String, String> nodeLabels, boolean beside) {}

    private PolicyImporter(ImportInputs inputs, Options options) {
        this.inputs = inputs;
        this.options = options;
        notes = inputs.notes();
        var given = inputs.settings();
        settings = given.orElseGet(() -> new GpuOperatorSettings(HelmValues.none(), true));
        hasSettings = given.isPresent();
        hasNodes = !inputs.nodes().isEmpty();
    }

    public static ImportResult run(ImportInputs inputs, Options options) {
        var importer = new PolicyImporter(inputs, options);
        var migs = inputs.configs(Kind.MIG, importer.settings);
        var vgpus = inputs.configs(Kind.VGPU, importer.settings);
        if (importer.hasSettings) {
            importer.importSettings(migs, vgpus);
        } else {
            importer.importConfigsOnly(migs, vgpus);
        }
        return new ImportResult(List.copyOf(importer.policies.values()), importer.notes.toList());
    }

    private void importConfigsOnly(List<DeviceConfig> migs, List<DeviceConfig> vgpus) {
        if (migs.isEmpty() && vgpus.isEmpty()) {
            throw new BadInputException("the files contain no GPU Operator settings; add a ClusterPolicy, Helm values,"
                    + " or a vGPU or MIG configuration, or use --key to say where the values are");
        }
        addPartitioned(Kind.MIG, migs, workloadIs(CONTAINER, CONTAINER), HelmValues.none());
        addPartitioned(Kind.VGPU, vgpus, workloadIs(VGPU, CONTAINER), HelmValues.none());
    }

    private void importSettings(List<DeviceConfig> migs, List<DeviceConfig> vgpus) {
        var translator = new SettingsTranslator(settings, options.beside, notes);
        boolean sandbox = settings.enabled("sandboxWorkloads");
        var defaultWorkload = sandbox ? defaultWorkload() : CONTAINER;
        var containerNodes = sandbox ? workloadIs(CONTAINER, defaultWorkload) : List.<Requirement>of();
        var shared = translator.forContainers();
        addPlain("Container", containerNodes, shared);
        addPartitioned(Kind.MIG, migs, containerNodes, shared);
        if (sandbox) {
            importSandbox(translator, vgpus, defaultWorkload);
        } else {
            // Without sandbox workloads, GPU Operator runs none of these.
            List.of("sandboxWorkloads", "vfioManager", "vgpuManager", "vgpuDeviceManager", "sandboxDevicePlugin")
                    .forEach(settings::take);
            vgpus.forEach(config -> notes.dropped(config.setting(), "sandboxWorkloads is off, so no node uses it."));
        }
        settings.reportUnread(notes);
    }

    private void importSandbox(SettingsTranslator translator, List<DeviceConfig> vgpus, String defaultWorkload) {
        if (!settings.text("sandboxWorkloads.mode").orElse("kubevirt").equals("kubevirt")) {
            notes.lost("sandboxWorkloads.mode", "The policies prepare GPUs for KubeVirt, not for Kata.");
        }
        var passthrough = translator.forVirtualMachines(Part.SANDBOX_PLUGIN);
        addPlain("Passthrough", workloadIs(PASSTHROUGH, defaultWorkload), passthrough);
        var shared = translator.forVirtualMachines(Part.VGPU_MANAGER, Part.SANDBOX_PLUGIN);
        addPartitioned(Kind.VGPU, vgpus, workloadIs(VGPU, defaultWorkload), shared);
        reportVgpuNodesWithoutPolicy(vgpus, defaultWorkload);
        if (!options.beside && !settings.enabled("vfioManager")) {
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
    private void reportVgpuNodesWithoutPolicy(List<DeviceConfig> configs, String defaultWorkload) {
        boolean inUse = defaultWorkload.equals(VGPU) || settings.enabled("vgpuManager");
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

    /** Adds a policy for each vGPU or MIG configuration. */
    private void addPartitioned(Kind kind, List<DeviceConfig> configs, List<Requirement> nodes, ObjectNode shared) {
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
                    addIfUsed(config, config.name(), and(nodes, kind.label(), Operator.IN, config.name()), shared);
            if (kind == Kind.VGPU && config.name().equals(fallback)) {
                used |= addIfUsed(config, "unlabelled", and(nodes, kind.label(), Operator.DOES_NOT_EXIST), shared);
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
        if (mig && configs.isEmpty() && hasSettings && !hasNodes) {
            notes.check(kind.key(), "You gave none. If any node uses MIG, also import that ConfigMap.");
        }
        if (mig && !fallback.equals(kind.defaultConfig)) {
            var text = "A MIG policy selects only nodes with the label " + kind.label() + ".";
            notes.lost("migManager.config.default", text);
        }
    }

    /** Returns false if the files have Nodes, and the policy would select none of them. */
    private boolean addIfUsed(DeviceConfig config, String name, List<Requirement> nodes, ObjectNode shared) {
        var users = nodesMatching(nodes).keySet();
        if (hasNodes && users.isEmpty()) {
            return false;
        }
        new PartitionTranslator(config, notes).fields(inputs.deviceIdsOn(users)).ifPresent(partitions -> {
            var fields = partitions.objectNode();
            if (config.kind() == Kind.MIG) {
                // The plain container policy selects the same nodes.
                fields.put("priority", 1);
            }
            fields.setAll(partitions);
            add(config.kind().field + "-" + name, nodes, fields.setAll(shared), config.setting());
        });
        return true;
    }

    /** Ignores {@code --node-label}, because an admin adds that label to one node after another during the migration. */
    private Map<String, Map<String, String>> nodesMatching(List<Requirement> requirements) {
        var selector = NodeSelector.ofLabels(Map.of("nvidia.com/gpu.present", "true"), requirements);
        var nodes = new TreeMap<>(inputs.nodes());
        nodes.values().removeIf(labels -> !selector.selects(labels));
        return nodes;
    }

    private void add(String purpose, List<Requirement> nodes, ObjectNode fields, String setting) {
        var spec = fields.objectNode();
        var selector = spec.putObject("nodeSelector");
        selector.set("matchLabels", Serializer.tree(new TreeMap<>(options.nodeLabels)));
        var expressions = selector.putArray("matchExpressions");
        for (var requirement : and(nodes, "nvidia.com/gpu.deploy.operands", Operator.NOT_IN, "false")) {
            var written = (ObjectNode) Serializer.tree(requirement);
            expressions.add(requirement.values().isEmpty() ? written.without("values") : written);
        }
        var name = uniqueName(purpose);
        var valid = new SpecBuilder(notes).validPolicy(name, spec.setAll(fields), setting);
        valid.ifPresent(policy -> policies.put(name, policy));
    }

    /** A label value can have capitals and underscores, and a name cannot. Two values can therefore give the same name. */
    private String uniqueName(String purpose) {
        var name = (options.prefix + "-" + purpose).toLowerCase(Locale.ROOT).replaceAll("[._-]{2,}|_", "-");
        if (name.length() <= MAX_NAME_LENGTH && !policies.containsKey(name)) {
            return name;
        }
        var suffix = "-" + CanonicalJson.hash(List.of(purpose, policies.containsKey(name)), 3);
        var start = name.substring(0, Math.min(name.length(), MAX_NAME_LENGTH - suffix.length()));
        return start.replaceFirst("[.-]$", "") + suffix;
    }

    /** A node gets the default workload if it has no workload label, or a label with an unknown value. */
    private static List<Requirement> workloadIs(String workload, String defaultWorkload) {
        var others = WORKLOADS.stream().filter(other -> !other.equals(workload)).toList();
        return workload.equals(defaultWorkload)
                ? List.of(new Requirement(WORKLOAD_LABEL, Operator.NOT_IN, others))
                : List.of(new Requirement(WORKLOAD_LABEL, Operator.IN, List.of(workload)));
    }

    private void addPlain(String workload, List<Requirement> nodes, ObjectNode shared) {
        var fields = shared.objectNode().put("workload", workload);
        add(workload.toLowerCase(Locale.ROOT), nodes, fields.setAll(shared), "the settings");
    }

    private static List<Requirement> and(List<Requirement> first, String label, Operator operator, String... values) {
        var last = new Requirement(label, operator, List.of(values));
        return Stream.concat(first.stream(), Stream.of(last)).toList();
    }
}
