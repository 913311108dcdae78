package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.core.input.BadInputException;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;

/** The ConfigMaps in the input files. One is parsed only if a setting names it, because an export has many others. */
final class ConfigMapInputs {
    private final Map<String, Set<JsonNode>> dataByName = new TreeMap<>();
    private final Set<String> used = new HashSet<>();

    void add(String name, JsonNode data) {
        dataByName.computeIfAbsent(name, key -> new HashSet<>()).add(data);
    }

    void markUsed(String name) {
        used.add(name);
    }

    Optional<JsonNode> read(String name) {
        markUsed(name);
        var found = dataByName.getOrDefault(name, Set.of());
        if (found.size() > 1) {
            throw new BadInputException("the ConfigMap " + name
                    + " has two different definitions; give only the one that the cluster uses");
        }
        var data = found.stream().findFirst();
        if (data.isPresent() && !data.get().isObject()) {
            throw new BadInputException("the ConfigMap " + name + " has no entries in data; check its indentation");
        }
        return data;
    }

    /** The names of the ConfigMaps that nothing has used so far, and that have an entry which shares GPUs. */
    List<String> unusedWithSharing() {
        return dataByName.entrySet().stream()
                .filter(entry -> !used.contains(entry.getKey()))
                .filter(entry -> entry.getValue().stream().anyMatch(PluginConfig::mentionsSharing))
                .map(Map.Entry::getKey)
                .toList();
    }

    void reportUnused(Notes notes) {
        dataByName.keySet().stream()
                .filter(name -> !used.contains(name))
                .forEach(name -> notes.dropped("ConfigMap " + name, "import does not read it."));
    }
}
