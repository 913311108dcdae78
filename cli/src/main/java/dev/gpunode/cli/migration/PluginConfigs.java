package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.api.policy.NodeSelector.Operator;
import dev.gpunode.api.policy.NodeSelector.Requirement;
import dev.gpunode.core.input.BadInputException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Finds the configurations of the device plugin, and the nodes that get each of them. */
record PluginConfigs(ImportContext context) {
    private static final String LABEL = "nvidia.com/device-plugin.config";
    private static final String SECTION = "devicePlugin.config.";

    /** The choices of one cluster select different nodes. The configuration is null for nodes that get none. */
    record Choice(
            String suffix,
            List<Requirement> nodes,
            @Nullable PluginConfig config) {}

    /** The first choice is that of a node without the label. The nodes are the labels of each node that runs containers. */
    List<Choice> choices(List<Map<String, String>> nodes) {
        var notes = context.notes();
        var name = context.manages("devicePlugin") ? configMapName() : Optional.<String>empty();
        var fallback = context.settings().text(SECTION + "default").orElse("");
        var entries = name.flatMap(configMap -> entries(configMap, fallback)).orElse(null);
        if (entries == null) {
            reportUnnamed();
            return List.of(new Choice("", List.of(), null));
        }
        var prefix = "ConfigMap/" + name.orElseThrow() + ".";
        var choices = new ArrayList<Choice>();
        var others = new ArrayList<String>();
        for (var key : entries.propertyStream().map(Map.Entry::getKey).sorted().toList()) {
            if (key.equals(fallback)) {
                continue;
            }
            if (!key.matches(PolicyImporter.LABEL_VALUE)) {
                notes.dropped(prefix + key, "Its name is not a valid label value, so no node can select it.");
                continue;
            }
            others.add(key);
            if (context.inputs().nodes().isEmpty()
                    || nodes.stream().anyMatch(labels -> key.equals(labels.get(LABEL)))) {
                var labelled = List.of(new Requirement(LABEL, Operator.IN, List.of(key)));
                choices.add(
                        new Choice("-" + key, labelled, PluginConfig.parse(entries.path(key), prefix + key, notes)));
            } else {
                notes.dropped(prefix + key, "None of the Nodes in the files uses it.");
            }
        }
        var rest = others.isEmpty() ? List.<Requirement>of() : List.of(new Requirement(LABEL, Operator.NOT_IN, others));
        var config =
                entries.has(fallback) ? PluginConfig.parse(entries.path(fallback), prefix + fallback, notes) : null;
        choices.add(0, new Choice("", rest, config));
        reportUndefined(entries, fallback, nodes);
        return choices;
    }

    /** Without settings, the ConfigMap is the one that shares GPUs. */
    private Optional<String> configMapName() {
        if (context.hasSettings()) {
            return context.settings().text(SECTION + "name");
        }
        var found = context.inputs().configMaps().unusedWithSharing();
        if (found.size() > 1) {
            throw new BadInputException("the ConfigMaps " + String.join(" and ", found)
                    + " all configure the device plugin; also give the ClusterPolicy or the values that name one");
        }
        return found.stream().findFirst();
    }

    private Optional<JsonNode> entries(String name, String fallback) {
        var settings = context.settings();
        var inline = settings.take(SECTION + "data");
        if (inline.isPresent() && settings.flag(SECTION + "create").orElse(false)) {
            if (!inline.get().isObject()) {
                throw new BadInputException(SECTION + "data: must map names to configurations; check its indentation");
            }
            context.inputs().configMaps().markUsed(name);
            return inline;
        }
        if (inline.isPresent()) {
            context.notes().dropped(SECTION + "data", "The chart also ignores it, because config.create is not true.");
        }
        var files = context.inputs().pluginFiles();
        if (files.size() == 1
                && !fallback.isEmpty()
                && context.inputs().configMaps().read(name).isEmpty()) {
            context.notes()
                    .check(
                            SECTION + "name",
                            "import assumes that your configuration file is the entry " + fallback + ", and that "
                                    + name + " has no other.");
            return Optional.of(HelmValues.none().set(fallback, files.get(0)));
        }
        return context.readConfigMap(name, SECTION + "name", "the policies share no GPUs");
    }

    private void reportUnnamed() {
        if (!context.manages("devicePlugin")) {
            return;
        }
        var text = "It would share GPUs, but devicePlugin.config.name does not name it."
                + " If you set that after the installation, import the ClusterPolicy.";
        for (var name : context.inputs().configMaps().unusedWithSharing()) {
            context.inputs().configMaps().markUsed(name);
            context.notes().check("ConfigMap " + name, text);
        }
        if (!context.inputs().pluginFiles().isEmpty()) {
            context.notes()
                    .lost(
                            "The device plugin's configuration file",
                            "import cannot tell which nodes use it. Give the ConfigMap that has it, and settings that name that ConfigMap.");
        }
        if (context.settings().peek(SECTION + "name").isEmpty()
                && context.settings().take(SECTION + "data").isPresent()) {
            context.notes().check(SECTION + "data", "GPU Operator also ignores it, because config.name is not set.");
        }
    }

    private void reportUndefined(JsonNode entries, String fallback, List<Map<String, String>> nodes) {
        var notes = context.notes();
        if (fallback.isEmpty()) {
            notes.check(
                    SECTION + "default",
                    "It is not set, so only nodes with the label " + LABEL + " get a configuration.");
        } else if (!entries.has(fallback)) {
            notes.lost(
                    SECTION + "default",
                    "The ConfigMap has no entry " + fallback + ", so nodes without a label share no GPUs.");
        }
        nodes.stream()
                .map(labels -> labels.getOrDefault(LABEL, ""))
                .filter(key -> !key.isEmpty() && !entries.has(key))
                .forEach(key -> notes.lost(
                        LABEL + "=" + key,
                        "Some nodes use it, but the ConfigMap has no such entry. They get the default."));
    }
}
