package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.api.Messages;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.core.input.BadInputException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** What the files hold, sorted by what it is and not by how it was saved. */
public final class ImportInputs {
    private static final Map<String, String> USUAL_MAPS =
            Map.of("vgpuDeviceManager", "default-vgpu-devices-config", "migManager", "default-mig-parted-config");

    private final @Nullable String valuesKey;
    private final List<Found> configs = new ArrayList<>();
    private final Map<String, Map<String, String>> nodeLabels = new TreeMap<>();
    private final Map<String, List<DeviceId>> nodeGpus = new TreeMap<>();
    private final List<Note> notes = new ArrayList<>();
    private final ValuesSources values;
    private @Nullable JsonNode clusterPolicy;

    /** The ConfigMap's name is empty for a bare file. */
    private record Found(String configMap, DeviceConfig config) {}

    /** The key says where Helm values are nested, where that cannot be told. */
    public ImportInputs(@Nullable String valuesKey) {
        this.valuesKey = valuesKey;
        values = new ValuesSources(valuesKey, notes);
    }

    /** Adds the objects of one file. It is refused if nothing in it can be used. */
    public ImportInputs add(List<JsonNode> objects) {
        var strangers = objects.stream().filter(object -> !take(object)).toList();
        if (strangers.size() == objects.size()) {
            var held = strangers.stream().map(ImportInputs::describe).toList();
            throw new BadInputException("holds " + (held.isEmpty() ? "nothing" : Messages.some(held))
                    + "; expected a ClusterPolicy, GPU Operator's Helm values"
                    + (valuesKey == null ? "" : " under --key " + valuesKey)
                    + ", a vGPU or MIG configuration, or Nodes");
        }
        strangers.forEach(object -> notes.add(
                object.path("kind").asText().matches("NVIDIADriver|GPUCluster")
                        ? Note.lost(describe(object), "import does not read it. Write a policy for its nodes.")
                        : Note.dropped(describe(object), "It is not something that import reads.")));
        return this;
    }

    private boolean take(JsonNode object) {
        var name = object.at("/metadata/name").asText();
        switch (object.path("kind").asText()) {
            case "ClusterPolicy" -> {
                return object.path("apiVersion").asText().startsWith("nvidia.com/") && takeClusterPolicy(object);
            }
            case "ConfigMap" -> {
                return takeConfigs(name, object.path("data")) || values.addReleases(object);
            }
            case "Node" ->
                nodeLabels.put(
                        name,
                        object.at("/metadata/labels").properties().stream()
                                .collect(Collectors.toMap(
                                        Map.Entry::getKey,
                                        label -> label.getValue().asText())));
            case "GpuNode" -> {
                var ids = object.at("/status/report/gpus")
                        .valueStream()
                        .map(gpu -> gpu.path("deviceId").asText())
                        .toList();
                if (!ids.isEmpty() && ids.stream().allMatch(id -> id.matches(DeviceId.SYNTAX))) {
                    nodeGpus.put(name, ids.stream().map(DeviceId::parse).toList());
                }
            }
            case "" -> {
                if (!DeviceConfig.isFile(object)) {
                    return values.addFile(object);
                }
                DeviceConfig.allIn(object).forEach(config -> configs.add(new Found("", config)));
            }
            default -> {
                return values.addReleases(object) || (valuesKey != null && values.addFile(object));
            }
        }
        return true;
    }

    private boolean takeClusterPolicy(JsonNode object) {
        var spec = object.path("spec");
        if (!spec.isObject()) {
            throw new BadInputException("the ClusterPolicy has no spec; check its indentation");
        }
        if (clusterPolicy != null && !clusterPolicy.equals(spec)) {
            throw new BadInputException(
                    "this is a second ClusterPolicy, and a cluster obeys only one; import one at a time");
        }
        clusterPolicy = spec;
        return true;
    }

    private boolean takeConfigs(String configMap, JsonNode data) {
        int before = configs.size();
        for (var entry : data.properties()) {
            var text = entry.getValue();
            // Other entries need not be YAML at all.
            if (text.isObject() || text.asText().matches("(?s).*(vgpu|mig)-configs.*")) {
                (text.isObject() ? List.of(text) : HelmValues.embedded(text, entry.getKey()))
                        .stream()
                                .filter(DeviceConfig::isFile)
                                .flatMap(file -> DeviceConfig.allIn(file).stream())
                                .forEach(config -> configs.add(new Found(configMap, config)));
            }
        }
        return configs.size() > before;
    }

    private static String describe(JsonNode object) {
        return object.has("kind")
                ? (object.path("kind").asText() + " "
                                + object.at("/metadata/name").asText())
                        .strip()
                : "a document with no setting of GPU Operator's";
    }

    List<Note> notes() {
        return notes;
    }

    /** Empty where only vGPU or MIG configurations were given. */
    Optional<GpuOperatorSettings> settings() {
        var given = values.values();
        if (clusterPolicy != null && given.isPresent()) {
            throw new BadInputException(
                    "both a ClusterPolicy and Helm values were given; the ClusterPolicy alone says all that the values do");
        }
        return Optional.ofNullable(clusterPolicy)
                .map(spec -> new GpuOperatorSettings(spec, false))
                .or(() -> given.map(tree -> new GpuOperatorSettings(tree, true)));
    }

    /** In name order. Of several ConfigMaps, the one that the settings name counts. */
    List<DeviceConfig> configs(DeviceConfig.Kind kind, GpuOperatorSettings settings) {
        var section = kind.manager + ".config.";
        var wanted = settings.text(section + "name").orElse(USUAL_MAPS.getOrDefault(kind.manager, ""));
        var inline = settings.take(section + "data");
        if (settings.flag(section + "create").orElse(false)) {
            if (inline.isPresent() && !takeConfigs(wanted, inline.get())) {
                notes.add(Note.lost(section + "data", "No entry of it has " + kind.key() + "."));
            }
        } else if (inline.isPresent()) {
            notes.add(Note.dropped(section + "data", "The chart ignores it too, as config.create is not true."));
        }
        var all = configs.stream().filter(found -> found.config.kind() == kind).toList();
        boolean named = all.stream().anyMatch(found -> found.configMap.equals(wanted));
        var byName = new TreeMap<String, DeviceConfig>();
        for (var found : all) {
            if (named && !found.configMap.isEmpty() && !found.configMap.equals(wanted)) {
                notes.add(Note.dropped("ConfigMap " + found.configMap, "GPU Operator reads " + wanted + " instead."));
            } else if (!byName.computeIfAbsent(found.config.name(), name -> found.config)
                    .equals(found.config)) {
                throw new BadInputException(found.config.setting()
                        + " is defined twice, differently; give only the file that the cluster uses");
            }
        }
        return List.copyOf(byName.values());
    }

    boolean hasNodes() {
        return !nodeLabels.isEmpty();
    }

    /** The labels of each Node that was given, by its name. */
    Map<String, Map<String, String>> nodes() {
        return nodeLabels;
    }

    /** The device ids on these nodes, unless any of them has no GpuNode to say. */
    Optional<Set<DeviceId>> gpusOn(List<String> names) {
        return names.isEmpty() || !nodeGpus.keySet().containsAll(names)
                ? Optional.empty()
                : Optional.of(names.stream()
                        .flatMap(name -> nodeGpus.getOrDefault(name, List.of()).stream())
                        .collect(Collectors.toSet()));
    }
}
