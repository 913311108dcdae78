package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.policy.NodeSelector;
import dev.gpunode.api.policy.NodeSelector.Operator;
import dev.gpunode.api.policy.NodeSelector.Requirement;
import dev.gpunode.cli.migration.DeviceConfig.Kind;
import dev.gpunode.cli.migration.OperandTranslator.Part;
import dev.gpunode.cli.text.Serializer;
import dev.gpunode.core.input.BadInputException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;

/** Makes one policy for each thing that GPU Operator's labels can ask of a node. */
public final class PolicyImporter {
    private static final String WORKLOAD_LABEL = "nvidia.com/gpu.workload.config";
    private static final String CONTAINER = "container";
    private static final String PASSTHROUGH = "vm-passthrough";
    private static final String VGPU = "vm-vgpu";
    private static final List<String> WORKLOADS = List.of(CONTAINER, PASSTHROUGH, VGPU);
    private static final String LABEL_VALUE = "[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?";
    private static final int LONGEST_NAME = 63;

    private final ImportInputs inputs;
    private final Choices choices;
    private final boolean onlyConfigs;
    private final GpuOperatorSettings settings;
    private final List<Note> notes = new ArrayList<>();
    private final Map<String, ObjectNode> policies = new LinkedHashMap<>();

    /**
     * What the files cannot say.
     *
     * @param prefix of every policy's name
     * @param nodeLabels what makes a node one of these policies' at all
     * @param beside GPU Operator goes on running the operands
     */
    public record Choices(String prefix, Map<String, String> nodeLabels, boolean beside) {}

    private PolicyImporter(ImportInputs inputs, Choices choices) {
        this.inputs = inputs;
        this.choices = choices;
        var given = inputs.settings();
        onlyConfigs = given.isEmpty();
        settings = given.orElseGet(GpuOperatorSettings::none);
    }

    public static ImportResult of(ImportInputs inputs, Choices choices) {
        return new PolicyImporter(inputs, choices).run();
    }

    private ImportResult run() {
        var migs = inputs.configs(Kind.MIG, settings);
        var vgpus = inputs.configs(Kind.VGPU, settings);
        if (onlyConfigs && migs.isEmpty() && vgpus.isEmpty()) {
            throw new BadInputException(
                    "the files hold no settings of GPU Operator's; add a ClusterPolicy, Helm values, or a vGPU or MIG configuration, or say with --key where the values are");
        }
        var translation = new SettingsTranslator(settings, choices.beside, notes);
        boolean sandbox = onlyConfigs || settings.enabled("sandboxWorkloads");
        var usual = sandbox ? defaultWorkload() : CONTAINER;

        var forContainers = onlyConfigs ? JsonNodeFactory.instance.objectNode() : translation.forContainers();
        var containerNodes = sandbox ? List.of(workloadIs(CONTAINER, usual)) : List.<Requirement>of();
        if (!onlyConfigs) {
            add("container", containerNodes, workload("Container"), forContainers, "the settings");
        }
        partition(Kind.MIG, migs, containerNodes, forContainers);

        settings.assume("sandboxWorkloads.mode", "kubevirt");
        if (sandbox
                && settings.text("sandboxWorkloads.mode")
                        .filter(mode -> !mode.equals("kubevirt"))
                        .isPresent()) {
            notes.add(Note.lost("sandboxWorkloads.mode", "The policies prepare GPUs for KubeVirt, not for Kata."));
        }
        if (onlyConfigs) {
            partition(Kind.VGPU, vgpus, List.of(workloadIs(VGPU, usual)), JsonNodeFactory.instance.objectNode());
        } else if (sandbox) {
            add(
                    "passthrough",
                    List.of(workloadIs(PASSTHROUGH, usual)),
                    workload("Passthrough"),
                    translation.forMachines(Part.SANDBOX_PLUGIN),
                    "the settings");
            partition(
                    Kind.VGPU,
                    vgpus,
                    List.of(workloadIs(VGPU, usual)),
                    translation.forMachines(Part.VGPU_MANAGER, Part.SANDBOX_PLUGIN));
            noteVgpuNodesWithoutPolicy(vgpus, usual);
            if (!choices.beside && !settings.enabled("vfioManager")) {
                notes.add(Note.check(
                        "vfioManager.enabled",
                        "It is off, but the passthrough policy binds the GPUs of vm-passthrough nodes to vfio-pci."));
            }
        } else {
            // Without it, GPU Operator runs none of these.
            List.of("sandboxWorkloads", "vfioManager", "vgpuManager", "vgpuDeviceManager", "sandboxDevicePlugin")
                    .forEach(settings::take);
            vgpus.forEach(config ->
                    notes.add(Note.dropped(config.setting(), "sandboxWorkloads is off, so no node uses it.")));
        }
        settings.unread().forEach(setting -> notes.add(UnsupportedSettings.about(setting.getKey(), setting.getValue())));
        notes.addAll(inputs.notes());
        return new ImportResult(
                List.copyOf(policies.values()),
                notes.stream().distinct().sorted(Note.ORDER).toList());
    }

    private String defaultWorkload() {
        var named = settings.text("sandboxWorkloads.defaultWorkload").orElse(CONTAINER);
        if (WORKLOADS.contains(named)) {
            return named;
        }
        notes.add(Note.check(
                "sandboxWorkloads.defaultWorkload",
                "It is none of " + String.join(", ", WORKLOADS) + ", so nodes with no workload label get container."));
        return CONTAINER;
    }

    /** Where Nodes are given and the manager is on, {@link #partition} has named each configuration that is missing. */
    private void noteVgpuNodesWithoutPolicy(List<DeviceConfig> configs, String usual) {
        boolean expected = usual.equals(VGPU) || settings.enabled("vgpuManager");
        var fallback = fallback(Kind.VGPU);
        if (!settings.enabled(Kind.VGPU.manager)) {
            boolean lost = inputs.hasNodes()
                    ? !selected(List.of(workloadIs(VGPU, usual))).isEmpty()
                    : expected;
            notes.add(
                    new Note(
                            lost ? Note.Kind.LOST : Note.Kind.CHECK,
                            "vgpuDeviceManager.enabled",
                            "It is off, so the vGPU types are unknown and no policy selects vm-vgpu nodes. Write one with workload Vgpu for them."));
        } else if (!inputs.hasNodes() && configs.isEmpty()) {
            notes.add(new Note(
                    expected ? Note.Kind.LOST : Note.Kind.CHECK,
                    Kind.VGPU.key(),
                    "None was given, so no policy selects vm-vgpu nodes. If you have any, import that ConfigMap too."));
        } else if (!inputs.hasNodes()
                && configs.stream().noneMatch(config -> config.name().equals(fallback))) {
            notes.add(new Note(
                    usual.equals(VGPU) ? Note.Kind.LOST : Note.Kind.CHECK,
                    Kind.VGPU.key() + "." + fallback,
                    "No file defines it, so no policy selects vm-vgpu nodes that have no label " + Kind.VGPU.label()
                            + "."));
        }
    }

    /** The configuration of a node that has no label to choose one. */
    private String fallback(Kind kind) {
        return settings.text(kind.manager + ".config.default").orElse(kind == Kind.VGPU ? "default" : "all-disabled");
    }

    /** A policy for each configuration. Their priority puts MIG's above the plain container policy. */
    private void partition(Kind kind, List<DeviceConfig> configs, List<Requirement> nodes, ObjectNode shared) {
        var fallback = fallback(kind);
        if (!settings.enabled(kind.manager)) {
            configs.forEach(
                    config -> notes.add(Note.dropped(config.setting(), kind.manager + " is off, so no node uses it.")));
            return;
        }
        for (var config : configs) {
            if (!config.name().matches(LABEL_VALUE)) {
                notes.add(Note.dropped(
                        config.setting(), "Its name cannot be a label's value, so no node can choose it."));
                continue;
            }
            boolean chosen = addDivided(
                    config,
                    config.name(),
                    plus(nodes, new Requirement(kind.label(), Operator.IN, List.of(config.name()))),
                    shared);
            if (kind == Kind.VGPU && config.name().equals(fallback)) {
                chosen |= addDivided(
                        config,
                        "unlabelled",
                        plus(nodes, new Requirement(kind.label(), Operator.DOES_NOT_EXIST, List.of())),
                        shared);
            }
            if (!chosen) {
                notes.add(Note.dropped(config.setting(), "None of the given Nodes chooses it."));
            }
        }
        var names = configs.stream().map(DeviceConfig::name).toList();
        var outcome = kind == Kind.MIG
                ? "Those nodes keep their MIG layout until a reboot."
                : "No policy selects those nodes.";
        for (var node : selected(nodes)) {
            var labels = inputs.nodes().getOrDefault(node, Map.of());
            var name = labels.getOrDefault(kind.label(), fallback);
            if (!names.contains(name) && !(kind == Kind.MIG && name.equals("all-disabled"))) {
                notes.add(Note.lost(
                        kind.label() + "=" + name, "Some nodes choose it, and no file defines it. " + outcome));
            }
        }
        if (kind == Kind.MIG && configs.isEmpty() && !onlyConfigs && !inputs.hasNodes()) {
            notes.add(Note.check(kind.key(), "None was given. If any node uses MIG, import that ConfigMap too."));
        }
        if (kind == Kind.MIG && !fallback.equals("all-disabled")) {
            notes.add(Note.lost(
                    "migManager.config.default", "A node gets a MIG policy only by its label " + kind.label() + "."));
        }
    }

    /** False if Nodes were given, and none of them would be selected. */
    private boolean addDivided(DeviceConfig config, String name, List<Requirement> nodes, ObjectNode shared) {
        var users = selected(nodes);
        if (inputs.hasNodes() && users.isEmpty()) {
            return false;
        }
        new PartitionTranslator(config, notes)
                .fields(inputs.gpusOn(users))
                .ifPresent(fields -> add(
                        config.kind().word + "-" + name,
                        nodes,
                        config.kind() == Kind.MIG
                                ? fields.objectNode().put("priority", 1).setAll(fields)
                                : fields,
                        shared,
                        config.setting()));
        return true;
    }

    /** The given Nodes that meet these requirements. They need not have {@code nodeLabels} yet, as a trial labels them one by one. */
    private List<String> selected(List<Requirement> requirements) {
        var selector = new NodeSelector(Map.of("nvidia.com/gpu.present", "true"), requirements);
        return inputs.nodes().entrySet().stream()
                .filter(node -> selector.selects(node.getValue()))
                .map(Map.Entry::getKey)
                .toList();
    }

    private void add(String purpose, List<Requirement> nodes, ObjectNode use, ObjectNode shared, String setting) {
        var spec = use.objectNode();
        var selector = spec.putObject("nodeSelector");
        selector.set("matchLabels", Serializer.tree(new TreeMap<>(choices.nodeLabels)));
        for (var requirement :
                plus(nodes, new Requirement("nvidia.com/gpu.deploy.operands", Operator.NOT_IN, List.of("false")))) {
            var written = (ObjectNode) Serializer.tree(requirement);
            selector.withArrayProperty("matchExpressions")
                    .add(requirement.values().isEmpty() ? written.without("values") : written);
        }
        spec.setAll(use);
        spec.setAll(shared);
        var name = nameFor(purpose);
        var policy = SpecBuilder.policy(name, spec);
        SpecBuilder.refusalOf(policy)
                .ifPresentOrElse(why -> notes.add(Note.lost(setting, why)), () -> policies.put(name, policy));
    }

    /** A label's value may have capitals and underscores, which a name may not, so two can come out alike. */
    private String nameFor(String purpose) {
        var name = (choices.prefix + "-" + purpose).toLowerCase(Locale.ROOT).replaceAll("[._-]{2,}|_", "-");
        if (name.length() <= LONGEST_NAME && !policies.containsKey(name)) {
            return name;
        }
        var hash = CanonicalJson.hash(List.of(purpose, policies.containsKey(name)), 3);
        return name.substring(0, Math.min(name.length(), LONGEST_NAME - hash.length() - 1))
                        .replaceFirst("[.-]$", "") + "-" + hash;
    }

    /** A node with no such label, or with a value that means nothing, gets the default workload. */
    private static Requirement workloadIs(String workload, String usual) {
        return workload.equals(usual)
                ? new Requirement(
                        WORKLOAD_LABEL,
                        Operator.NOT_IN,
                        WORKLOADS.stream()
                                .filter(other -> !other.equals(workload))
                                .toList())
                : new Requirement(WORKLOAD_LABEL, Operator.IN, List.of(workload));
    }

    private static ObjectNode workload(String name) {
        return JsonNodeFactory.instance.objectNode().put("workload", name);
    }

    private static List<Requirement> plus(List<Requirement> requirements, Requirement more) {
        return Stream.concat(requirements.stream(), Stream.of(more)).toList();
    }
}
