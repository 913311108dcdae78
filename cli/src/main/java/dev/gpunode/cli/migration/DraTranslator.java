package dev.gpunode.cli.migration;

import dev.gpunode.api.policy.HostPaths;
import dev.gpunode.core.input.BadInputException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Translates the settings of NVIDIA's DRA driver, from GPU Operator or from the driver's own chart. */
record DraTranslator(ImportContext context) {
    private static final String CHART = DraInputs.CHART + ".";
    private static final List<String> POD_OPTIONS = List.of("labels", "annotations", "priorityClassName");

    /** The feature gates that a policy may not enable, each with the reason. */
    private static final Map<String, String> REFUSED_GATES = Map.of(
            "DynamicMIG", "Only gpunode changes MIG on its nodes. List the instances in the policy's mig.",
            "PassthroughSupport", "Only gpunode binds the GPUs of its nodes. Use workload Passthrough.",
            "FabricManagerPartitioning", "Only gpunode changes the hardware of its nodes.",
            "AllAlpha", "It includes gates that would change the hardware. Enable the others one by one.",
            "MPSSupport", "gpunode does not let the DRA driver create the pods that MPS needs.");

    /** Sets allocation and draDriver if the policies are to use DRA, and returns whether they do. */
    boolean translate(SpecBuilder spec) {
        var inputs = context.inputs().dra();
        var chart = inputs.chart().orElse(null);
        var notes = context.notes();
        if (chart != null && !inputs.chartServesGpus()) {
            notes.check(
                    DraInputs.CHART,
                    "It serves only ComputeDomains, which gpunode does not manage. Keep that release.");
        }
        if (!inputs.hasNoClusterPolicy() && !inputs.chartServesGpus()) {
            return false;
        }
        if (context.settings().enabled("devicePlugin")) {
            notes.lost(
                    DraInputs.CHART,
                    "GPU Operator's device plugin is enabled too, so the policies use that. Give the DRA nodes a policy of their own, with allocation: Dra.");
            return false;
        }
        if (context.options().beside()) {
            context.settings().take("draDriver");
            notes.check(
                    "draDriver",
                    "With --beside, the DRA driver stays with its release, so the policies do not have allocation: Dra.");
            return false;
        }
        spec.set("allocation", "Dra", "draDriver");
        if (chart != null && inputs.chartServesGpus()) {
            ofDriverChart(chart, spec);
        } else {
            ofGpuOperator(spec);
        }
        return true;
    }

    private void ofGpuOperator(SpecBuilder spec) {
        var settings = context.settings();
        var names = new HashMap<String, String>();
        Stream.of("repository", "image", "version", "imagePullPolicy", "imagePullSecrets")
                .forEach(key -> names.put("draDriver." + key, "draDriver." + key));
        Stream.of("env", "resources")
                .forEach(key -> names.put("draDriver." + key, "draDriver.gpus.kubeletPlugin." + key));
        POD_OPTIONS.forEach(key -> names.put("daemonsets." + key, "daemonsets." + key));
        operand(settings, names, spec);
        featureGates(settings, "draDriver.featureGates", spec);
        computeDomains(settings, "draDriver.computeDomains");
    }

    private void ofDriverChart(GpuOperatorSettings chart, SpecBuilder spec) {
        var plugin = CHART + "kubeletPlugin.";
        operand(
                chart,
                Map.of(
                        "draDriver.image", CHART + "image.repository",
                        "draDriver.version", CHART + "image.tag",
                        "draDriver.imagePullPolicy", CHART + "image.pullPolicy",
                        "draDriver.imagePullSecrets", CHART + "imagePullSecrets",
                        "draDriver.env", plugin + "containers.gpus.env",
                        "draDriver.resources", plugin + "containers.gpus.resources",
                        "daemonsets.annotations", plugin + "podAnnotations",
                        "daemonsets.priorityClassName", plugin + "priorityClassName"),
                spec);
        featureGates(chart, CHART + "featureGates", spec);
        computeDomains(chart, CHART + "resources.computeDomains");

        var directory = plugin + "kubeletPluginsDirectoryPath";
        chart.text(directory)
                .map(path -> path.replaceFirst("/plugins/?$", ""))
                .filter(root -> !root.equals(HostPaths.KUBELET_ROOT))
                .ifPresent(root -> spec.set("hostPaths.kubeletRoot", root, directory));
        // gpunode tells the DRA driver where the node's driver is, and where the kubelet looks for plugins.
        Stream.of(
                        "nvidiaDriverRoot",
                        "gpuResourcesEnabledOverride",
                        "resources.gpus.enabled",
                        "kubeletPlugin.kubeletRegistrarDirectoryPath")
                .forEach(key -> chart.take(CHART + key));
        chart.reportUnread(context.notes());
    }

    /** Rearranges the settings like those of any other operand, so that {@link OperandTranslator} can read them.
     *
     * @param names for each setting in that arrangement, its name in the source
     */
    private void operand(GpuOperatorSettings source, Map<String, String> names, SpecBuilder spec) {
        var tree = HelmValues.none();
        tree.putObject("draDriver").put("enabled", true);
        names.forEach((key, real) -> source.take(real).ifPresent(value -> {
            var parts = key.split("\\.", -1);
            tree.withObjectProperty(parts[0]).set(parts[1], value);
        }));
        var notes = context.notes()
                .renaming(setting -> names.entrySet().stream()
                        .filter(name -> (setting + ".").startsWith(name.getKey() + "."))
                        .map(name -> name.getValue()
                                + setting.substring(name.getKey().length()))
                        .findFirst()
                        .orElse(setting));
        var settings = new GpuOperatorSettings(tree, true);
        var own = new SpecBuilder(notes);
        new OperandTranslator(
                        Part.DRA_DRIVER,
                        new ImportContext(settings, true, context.inputs(), context.options(), notes),
                        own)
                .translate();
        spec.set("draDriver", own.build().path("draDriver"), "draDriver");
        settings.reportUnread(notes);
        if (settings.peek("draDriver.version").isEmpty()) {
            notes.check(
                    "draDriver.version",
                    "It is not set, so the policies run gpunode's default. The DRA driver cannot always be downgraded, so set it if yours is newer.");
        }
    }

    private void featureGates(GpuOperatorSettings source, String setting, SpecBuilder spec) {
        var gates = new ArrayList<String>();
        source.texts(setting).forEach((gate, value) -> {
            if (!gate.matches("[A-Za-z0-9]+") || !value.matches("(?i)true|false")) {
                throw new BadInputException(setting + ": must map the names of gates to true or false");
            }
            boolean enabled = Boolean.parseBoolean(value);
            if (enabled && REFUSED_GATES.containsKey(gate)) {
                context.notes().lost(setting + "." + gate, REFUSED_GATES.get(gate));
            } else {
                gates.add(gate + "=" + enabled);
            }
        });
        if (!gates.isEmpty()) {
            spec.addDefaultVariable(Part.DRA_DRIVER, "FEATURE_GATES", String.join(",", gates), setting);
        }
    }

    /** Both charts enable them by default, so the setting does not show whether a cluster uses them. */
    private void computeDomains(GpuOperatorSettings source, String section) {
        if (source.flag(section + ".enabled").orElse(true)) {
            context.notes()
                    .check(
                            section,
                            "gpunode does not run ComputeDomains. Only jobs that use NVLink between nodes need them.");
        }
        source.take(section);
    }
}
