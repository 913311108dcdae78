package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.api.Messages;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.core.input.BadInputException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * One named configuration of NVIDIA's vGPU device manager or MIG manager. A node chooses it by a label.
 *
 * @param entries applied in order, so the last that matches a GPU counts
 */
record DeviceConfig(Kind kind, String name, List<Entry> entries) {
    private static final Pattern FILTER = Pattern.compile("(?i)(0x[0-9a-f]{8})(:0x[0-9a-f]{8})?");

    enum Kind {
        VGPU("vgpu", "vgpuDeviceManager"),
        MIG("mig", "migManager");

        /** Also the policy's field. */
        final String word;

        /** Its section in GPU Operator's settings. */
        final String manager;

        Kind(String word, String manager) {
            this.word = word;
            this.manager = manager;
        }

        String key() {
            return word + "-configs";
        }

        String label() {
            return "nvidia.com/" + word + ".config";
        }
    }

    /**
     * What some GPUs get. No indexes, or no ids, means all.
     *
     * @param bySubsystem a filter also names a board's subsystem id
     * @param divided false where MIG is to be off
     */
    record Entry(
            List<Integer> indexes,
            List<DeviceId> ids,
            boolean bySubsystem,
            boolean divided,
            Map<String, Integer> counts) {
        boolean matchesAll() {
            return indexes.isEmpty() && ids.isEmpty();
        }
    }

    String setting() {
        return kind.key() + "." + name;
    }

    static boolean isFile(JsonNode document) {
        return Stream.of(Kind.values()).anyMatch(kind -> document.has(kind.key()));
    }

    /** As strict as the managers are: a file that they would refuse has never described a node. */
    static List<DeviceConfig> allIn(JsonNode file) {
        known(file, "the file", "version", Kind.VGPU.key(), Kind.MIG.key());
        if (!file.path("version").asText().equals("v1")) {
            throw new BadInputException("version: must be v1 in a vGPU or MIG configuration");
        }
        var configs = new ArrayList<DeviceConfig>();
        for (var kind : Kind.values()) {
            var named = file.path(kind.key());
            if (file.has(kind.key()) && (!named.isObject() || named.isEmpty())) {
                throw new BadInputException(kind.key() + ": must hold configurations by name");
            }
            for (var config : named.properties()) {
                var path = kind.key() + "." + config.getKey();
                var list = config.getValue();
                if (!list.isArray() || list.isEmpty()) {
                    throw new BadInputException(path + ": must be a list of entries, each with devices");
                }
                configs.add(new DeviceConfig(
                        kind,
                        config.getKey(),
                        IntStream.range(0, list.size())
                                .mapToObj(i -> entry(kind, list.get(i), path + "[" + i + "]"))
                                .toList()));
            }
        }
        return configs;
    }

    private static Entry entry(Kind kind, JsonNode entry, String path) {
        var countsKey = kind.word + "-devices";
        known(entry, path, "devices", "device-filter", countsKey, kind == Kind.MIG ? "mig-enabled" : countsKey);
        var enabled = entry.path("mig-enabled").asText();
        if (kind == Kind.MIG && !enabled.matches("true|false")) {
            throw new BadInputException(path + ".mig-enabled: must be true or false");
        }
        boolean divided = !enabled.equals("false");
        var written = entry.path(countsKey);
        if (divided ? !written.isObject() : !written.isEmpty()) {
            throw new BadInputException(path + "." + countsKey
                    + (divided ? ": must give a count for each type" : ": must be empty where mig-enabled is false"));
        }
        var counts = new TreeMap<String, Integer>();
        written.properties()
                .forEach(count -> counts.put(
                        count.getKey(), whole(count.getValue(), path + "." + countsKey + "." + count.getKey())));
        counts.values().removeIf(count -> count == 0);
        var filter = entry.path("device-filter");
        var filters = (filter.isArray() ? filter.valueStream() : Stream.of(filter))
                .filter(id -> !id.asText("").isBlank() || id.isContainerNode())
                .toList();
        return new Entry(
                indexes(entry.path("devices"), path + ".devices"),
                filters.stream()
                        .map(id -> deviceId(id, path + ".device-filter"))
                        .distinct()
                        .toList(),
                filters.stream().anyMatch(id -> id.asText().contains(":")),
                divided,
                counts);
    }

    private static List<Integer> indexes(JsonNode devices, String path) {
        if (devices.asText().equals("all")) {
            return List.of();
        }
        if (!devices.isArray() || devices.isEmpty()) {
            throw new BadInputException(path + ": must be all, or a list of GPU indexes");
        }
        return devices.valueStream().map(index -> whole(index, path)).distinct().toList();
    }

    /** Unquoted, a filter is a number to YAML. */
    private static DeviceId deviceId(JsonNode filter, String path) {
        var parts = FILTER.matcher(
                filter.isIntegralNumber()
                        ? "0x%08x".formatted(filter.asLong())
                        : filter.asText().strip());
        if (!parts.matches() || !parts.group(1).toLowerCase(Locale.ROOT).endsWith("10de")) {
            throw new BadInputException(path + ": " + Messages.clip(filter.toString(), 40)
                    + " must be a device and NVIDIA's vendor id, such as \"0x233010DE\"");
        }
        return DeviceId.parse(parts.group(1));
    }

    private static int whole(JsonNode number, String path) {
        if (!number.asText().matches("[0-9]{1,4}(\\.0+)?")) {
            throw new BadInputException(path + ": must be a whole number, not " + Messages.clip(number.toString(), 40));
        }
        return (int) Double.parseDouble(number.asText());
    }

    private static void known(JsonNode object, String path, String... keys) {
        var allowed = Stream.of(keys).distinct().toList();
        object.properties().stream()
                .map(Map.Entry::getKey)
                .filter(key -> !allowed.contains(key))
                .findFirst()
                .ifPresent(key -> {
                    throw new BadInputException(path + " has the unknown field " + key + "; the fields there are "
                            + String.join(", ", allowed));
                });
    }
}
