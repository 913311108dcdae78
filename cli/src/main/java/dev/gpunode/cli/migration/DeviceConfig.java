package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.api.Messages;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.core.input.BadInputException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * One named configuration of NVIDIA's vGPU device manager or MIG manager. A node selects it with a label.
 *
 * @param entries the manager applies them in order, so the last one that matches a GPU wins
 */
record DeviceConfig(Kind kind, String name, List<Entry> entries) {
    private static final Pattern FILTER = Pattern.compile("(?i)(0x[0-9a-f]{4}10de)(:0x[0-9a-f]{8})?");

    enum Kind {
        VGPU("vgpu", "vgpuDeviceManager", "default-vgpu-devices-config", "default"),
        MIG("mig", "migManager", "default-mig-parted-config", "all-disabled");

        /** The field of a policy. NVIDIA's keys and labels start with the same word. */
        final String field;

        /** The manager's section in GPU Operator's settings. */
        final String manager;

        final String defaultConfigMap;

        /** The configuration of a node that has no label, unless the settings name another. */
        final String defaultConfig;

        Kind(String field, String manager, String defaultConfigMap, String defaultConfig) {
            this.field = field;
            this.manager = manager;
            this.defaultConfigMap = defaultConfigMap;
            this.defaultConfig = defaultConfig;
        }

        String key() {
            return field + "-configs";
        }

        String label() {
            return "nvidia.com/" + field + ".config";
        }
    }

    /**
     * The partitions of some GPUs. An empty list of indexes or ids matches every GPU.
     *
     * @param bySubsystem a filter also names a board's subsystem id
     * @param partitioned false if MIG must be disabled
     */
    record Entry(
            List<Integer> indexes,
            List<DeviceId> ids,
            boolean bySubsystem,
            boolean partitioned,
            Map<String, Integer> counts) {}

    String setting() {
        return kind.key() + "." + name;
    }

    static boolean isFile(JsonNode document) {
        return document.has(Kind.VGPU.key()) || document.has(Kind.MIG.key());
    }

    /** Parses as strictly as the managers do, because a file that they reject has never configured a node. */
    static List<DeviceConfig> parseAll(JsonNode file) {
        requireKnown(file, "the file", List.of("version", Kind.VGPU.key(), Kind.MIG.key()));
        require(file.path("version").asText().equals("v1"), "version", "be v1 in a vGPU or MIG configuration");
        var configs = new ArrayList<DeviceConfig>();
        for (var kind : Kind.values()) {
            var byName = file.path(kind.key());
            boolean filled = byName.isObject() && !byName.isEmpty();
            require(filled || byName.isMissingNode(), kind.key(), "map names to entries");
            byName.forEachEntry((name, list) -> {
                var path = kind.key() + "." + name;
                require(list.isArray() && !list.isEmpty(), path, "be a list of entries, each with devices");
                var entries = new ArrayList<Entry>();
                list.forEach(entry -> entries.add(entry(kind, entry, path + "[" + entries.size() + "]")));
                configs.add(new DeviceConfig(kind, name, entries));
            });
        }
        return configs;
    }

    private static Entry entry(Kind kind, JsonNode entry, String path) {
        var countsKey = kind.field + "-devices";
        var keys = List.of("devices", "device-filter", countsKey, "mig-enabled");
        requireKnown(entry, path, kind == Kind.MIG ? keys : keys.subList(0, keys.indexOf("mig-enabled")));
        var enabled = entry.path("mig-enabled").asText();
        require(kind == Kind.VGPU || enabled.matches("true|false"), path + ".mig-enabled", "be true or false");
        boolean partitioned = !enabled.equals("false");
        var written = entry.path(countsKey);
        var countsPath = path + "." + countsKey;
        require(!partitioned || written.isObject(), countsPath, "give a count for each type");
        require(partitioned || written.isEmpty(), countsPath, "be empty if mig-enabled is false");
        var counts = new TreeMap<String, Integer>();
        written.forEachEntry((type, count) -> counts.put(type, wholeNumber(count, countsPath + "." + type)));
        counts.values().removeIf(count -> count == 0);
        var filter = entry.path("device-filter");
        var filters = (filter.isArray() ? filter.valueStream() : Stream.of(filter))
                .filter(id -> !id.asText("").isBlank() || id.isContainerNode())
                .toList();
        var ids = filters.stream().map(id -> deviceId(id, path + ".device-filter"));
        boolean bySubsystem = filters.stream().anyMatch(id -> id.asText().contains(":"));
        var indexes = indexes(entry.path("devices"), path + ".devices");
        return new Entry(indexes, ids.distinct().toList(), bySubsystem, partitioned, counts);
    }

    private static List<Integer> indexes(JsonNode devices, String path) {
        boolean all = devices.asText().equals("all");
        require(all || (devices.isArray() && !devices.isEmpty()), path, "be all, or a list of GPU indexes");
        var indexes = devices.valueStream().map(index -> wholeNumber(index, path));
        return indexes.distinct().toList();
    }

    /** YAML reads an unquoted filter as a number. */
    private static DeviceId deviceId(JsonNode filter, String path) {
        var text = filter.isIntegralNumber() ? "0x%08x".formatted(filter.asLong()) : filter.asText();
        var parts = FILTER.matcher(text.strip());
        var expectation = "be a device id and NVIDIA's vendor id, such as \"0x233010DE\", not " + quote(filter);
        require(parts.matches(), path, expectation);
        return DeviceId.parse(parts.group(1));
    }

    private static int wholeNumber(JsonNode number, String path) {
        require(number.asText().matches("[0-9]{1,4}(\\.0+)?"), path, "be a whole number, not " + quote(number));
        return (int) Double.parseDouble(number.asText());
    }

    private static String quote(JsonNode value) {
        return Messages.clip(value.toString(), 40);
    }

    private static void require(boolean valid, String path, String expectation) {
        if (!valid) {
            throw new BadInputException(path + ": must " + expectation);
        }
    }

    private static void requireKnown(JsonNode object, String path, List<String> known) {
        for (var field : object.properties()) {
            if (!known.contains(field.getKey())) {
                throw new BadInputException("%s has the unknown field %s; the valid fields are %s"
                        .formatted(path, field.getKey(), String.join(", ", known)));
            }
        }
    }
}
