package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.databind.node.TextNode;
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

/** The objects in the input files, sorted by what they are. How they were split into files makes no difference. */
public final class ImportInputs {
    private final Notes notes = new Notes();
    private final DraInputs dra = new DraInputs(notes);
    private final List<SourcedConfig> configs = new ArrayList<>();
    private final Map<String, Map<String, String>> nodeLabels = new TreeMap<>();
    private final Map<String, List<DeviceId>> nodeGpus = new TreeMap<>();
    private final ConfigMapInputs configMaps = new ConfigMapInputs();
    private final Map<String, ObjectNode> drivers = new TreeMap<>();
    private final List<JsonNode> pluginFiles = new ArrayList<>();
    private final @Nullable String valuesKey;
    private final ValuesSources values;
    private @Nullable JsonNode clusterPolicy;

    /** The name of the ConfigMap is empty if the configuration comes from a plain file. */
    private record SourcedConfig(String configMap, DeviceConfig config) {}

    /** The key is the value of {@code --key}, which says where the Helm values are nested. */
    public ImportInputs(@Nullable String valuesKey) {
        this.valuesKey = valuesKey;
        values = new ValuesSources(valuesKey, notes);
    }

    /** Adds the objects of one file. It rejects a file in which no object can be used. */
    public ImportInputs add(List<JsonNode> objects) {
        var unused = new ArrayList<String>();
        for (var object : objects) {
            if (accept(object)) {
                continue;
            }
            var kind = object.path("kind").asText("a document with no GPU Operator setting");
            var name = (kind + " " + object.at("/metadata/name").asText()).strip();
            unused.add(name);
            notes.dropped(name, "import does not read it.");
        }
        if (unused.size() == objects.size()) {
            throw new BadInputException(
                    "contains " + (unused.isEmpty() ? "nothing" : Messages.some(unused))
                            + "; expected a ClusterPolicy, GPU Operator's Helm values"
                            + (valuesKey == null ? "" : " under --key " + valuesKey)
                            + ", a GPUCluster, the DRA driver's values, an NVIDIADriver, a ConfigMap, a vGPU or MIG configuration, or Nodes");
        }
        return this;
    }

    private boolean accept(JsonNode object) {
        var name = object.at("/metadata/name").asText("");
        return switch (object.path("kind").asText()) {
            case "ClusterPolicy" ->
                object.path("apiVersion").asText().startsWith("nvidia.com/")
                        && acceptClusterPolicy(object.path("spec"));
            case "GPUCluster" -> dra.acceptGpuCluster(object);
            case "NVIDIADriver" -> acceptDriver(name, object);
            case "ConfigMap" -> {
                configMaps.add(name, object.path("data"));
                if (acceptConfigMap(name, object.path("data")) || values.addReleases(object)) {
                    configMaps.markUsed(name);
                }
                yield true;
            }
            case "Secret" -> {
                notes.dropped("Secret " + name, "import never reads a Secret.");
                yield true;
            }
            case "Node" -> {
                var labels = new TreeMap<String, String>();
                object.at("/metadata/labels").forEachEntry((key, value) -> labels.put(key, value.asText()));
                nodeLabels.put(name, labels);
                yield true;
            }
            case "GpuNode" -> {
                var gpus = object.at("/status/report/gpus").valueStream();
                var ids = gpus.map(gpu -> gpu.path("deviceId").asText()).toList();
                if (!ids.isEmpty() && ids.stream().allMatch(id -> id.matches(DeviceId.SYNTAX))) {
                    nodeGpus.put(name, ids.stream().map(DeviceId::parse).toList());
                }
                yield true;
            }
            case "" ->
                acceptConfigFile("", object)
                        || acceptPluginFile(object)
                        || dra.acceptFile(object)
                        || values.addFile(object);
            default -> {
                // One Argo CD Application can install both charts.
                boolean installsDra = dra.acceptReleases(object);
                yield values.addReleases(object) || installsDra || (valuesKey != null && values.addFile(object));
            }
        };
    }

    private boolean acceptClusterPolicy(JsonNode spec) {
        if (!spec.isObject()) {
            throw new BadInputException("the ClusterPolicy has no spec; check its indentation");
        }
        if (clusterPolicy != null && !clusterPolicy.equals(spec)) {
            throw new BadInputException("this is a second ClusterPolicy, but a cluster uses one; import one at a time");
        }
        clusterPolicy = spec;
        return true;
    }

    private boolean acceptDriver(String name, JsonNode object) {
        if (name.isEmpty() || !(object.path("spec") instanceof ObjectNode spec)) {
            throw new BadInputException("an NVIDIADriver needs metadata.name and a spec; check its indentation");
        }
        if (object.path("metadata").hasNonNull("deletionTimestamp")) {
            notes.dropped("NVIDIADriver/" + name, "It is being deleted.");
        } else if (!drivers.computeIfAbsent(name, key -> spec).equals(spec)) {
            throw new BadInputException(
                    "NVIDIADriver/" + name + " has two different definitions; give only the one that the cluster uses");
        }
        return true;
    }

    private boolean acceptPluginFile(JsonNode document) {
        return PluginConfig.isFile(document) && pluginFiles.add(document);
    }

    /** The chart renders each extra object as a template. The only expression that import accepts is the namespace. */
    private void acceptExtraObjects(GpuOperatorSettings settings) {
        for (var item : settings.list("extraObjects")) {
            var text = (item.isTextual() ? item.asText() : item.toString())
                    .replaceAll("\\{\\{-?\\s*\\.Release\\.Namespace\\s*-?}}", "gpu-operator");
            if (text.contains("{{")) {
                notes.lost("extraObjects", "import does not render templates. Import the objects from your cluster.");
                continue;
            }
            for (var object : HelmValues.documents(item.isTextual() ? TextNode.valueOf(text) : item, "extraObjects")) {
                var kind = object.path("kind").asText();
                if (kind.matches("ConfigMap|NVIDIADriver")) {
                    accept(object);
                } else {
                    var name = kind + "/" + object.at("/metadata/name").asText();
                    notes.lost(
                            "extraObjects." + name,
                            "It is deleted with GPU Operator's release. Apply it yourself if you need it.");
                }
            }
        }
    }

    private boolean acceptConfigMap(String name, JsonNode data) {
        int before = configs.size();
        data.forEachEntry((key, value) -> {
            // An entry that does not mention these keys may not be YAML at all.
            if (value.isObject() || value.asText().matches("(?s).*(vgpu|mig)-configs.*")) {
                HelmValues.documents(value, key).forEach(file -> acceptConfigFile(name, file));
            }
        });
        return configs.size() > before;
    }

    private boolean acceptConfigFile(String configMap, JsonNode file) {
        if (!DeviceConfig.isFile(file)) {
            return false;
        }
        DeviceConfig.parseAll(file).forEach(config -> configs.add(new SourcedConfig(configMap, config)));
        return true;
    }

    Notes notes() {
        return notes;
    }

    DraInputs dra() {
        return dra;
    }

    ConfigMapInputs configMaps() {
        return configMaps;
    }

    /** The spec of each NVIDIADriver, by its name. */
    Map<String, ObjectNode> drivers() {
        return drivers;
    }

    /** The configurations of the device plugin that are plain files, and therefore have no name. */
    List<JsonNode> pluginFiles() {
        return pluginFiles;
    }

    /** Returns nothing if the files have no ClusterPolicy, GPUCluster or values. It adds the extra objects of the values to the inputs. */
    Optional<GpuOperatorSettings> settings() {
        var helmValues = values.values();
        if (dra.hasGpuCluster() && (clusterPolicy != null || helmValues.isPresent())) {
            throw new BadInputException(
                    "you gave a GPUCluster together with a ClusterPolicy or GPU Operator's values; give only the one that the cluster uses");
        }
        if (clusterPolicy == null) {
            var settings = helmValues.map(dra::ofValues);
            settings.ifPresent(this::acceptExtraObjects);
            return settings.or(() -> dra.ofObjects(!drivers.isEmpty()));
        }
        if (helmValues.isPresent()) {
            throw new BadInputException("you gave both a ClusterPolicy and Helm values; give only the ClusterPolicy");
        }
        return Optional.of(new GpuOperatorSettings(clusterPolicy, false));
    }

    /** Returns the configurations in name order. If there are several ConfigMaps, the one that the settings name is used. */
    List<DeviceConfig> configs(DeviceConfig.Kind kind, GpuOperatorSettings settings) {
        var section = kind.manager + ".config.";
        var wanted = settings.text(section + "name").orElse(kind.defaultConfigMap);
        var inline = settings.take(section + "data");
        boolean create = settings.flag(section + "create").orElse(false);
        if (inline.isPresent() && !create) {
            notes.dropped(section + "data", "The chart also ignores it, because config.create is not true.");
        } else if (inline.isPresent() && !acceptConfigMap(wanted, inline.get())) {
            notes.lost(section + "data", "None of its entries has " + kind.key() + ".");
        }
        var all = configs.stream().filter(found -> found.config.kind() == kind).toList();
        boolean hasWanted = all.stream().anyMatch(found -> found.configMap.equals(wanted));
        boolean missing = !hasWanted && all.stream().noneMatch(found -> found.configMap.isEmpty());
        if (missing
                && kind == DeviceConfig.Kind.MIG
                && !wanted.equals(kind.defaultConfigMap)
                && settings.enabled(kind.manager)) {
            // With Nodes, each configuration that is in use and undefined is reported as lost.
            var text =
                    "No file has the ConfigMap %1$s. Import it too: kubectl get configmap %1$s -n gpu-operator -o yaml";
            notes.add(
                    nodeLabels.isEmpty() ? Note.Kind.LOST : Note.Kind.CHECK, section + "name", text.formatted(wanted));
        }
        var byName = new TreeMap<String, DeviceConfig>();
        for (var found : all) {
            var config = found.config;
            if (hasWanted && !found.configMap.isEmpty() && !found.configMap.equals(wanted)) {
                notes.dropped("ConfigMap " + found.configMap, "GPU Operator reads " + wanted + " instead.");
            } else if (!byName.computeIfAbsent(config.name(), name -> config).equals(config)) {
                throw new BadInputException(
                        config.setting() + " has two different definitions; give only the file that the cluster uses");
            }
        }
        return List.copyOf(byName.values());
    }

    /** The labels of each Node in the files, by its name. */
    Map<String, Map<String, String>> nodes() {
        return nodeLabels;
    }

    /** The device ids on these nodes. It is empty unless the files have a GpuNode for each of them. */
    Set<DeviceId> deviceIdsOn(Set<String> names) {
        return nodeGpus.keySet().containsAll(names)
                ? names.stream().map(nodeGpus::get).flatMap(List::stream).collect(Collectors.toSet())
                : Set.of();
    }
}
