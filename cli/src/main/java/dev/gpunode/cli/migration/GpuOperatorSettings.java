package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.api.Messages;
import dev.gpunode.core.input.BadInputException;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;

/**
 * The spec of a ClusterPolicy, or the values of the chart, which have almost the same structure. It records which settings
 * were read, so that import can report all the others, even those that a later GPU Operator adds.
 */
final class GpuOperatorSettings {
    private static final Set<String> ENABLED_BY_DEFAULT =
            Set.of("driver", "toolkit", "devicePlugin", "gfd", "dcgm", "dcgmExporter", "migManager");

    /** The sections in which the chart's default for {@code enabled} differs from the ClusterPolicy's. */
    private static final Map<String, Boolean> CHART_DEFAULTS =
            Map.of("dcgm", false, "vfioManager", true, "vgpuDeviceManager", true, "sandboxDevicePlugin", true);

    private final JsonNode root;
    private final boolean chart;
    private final Set<String> read = new HashSet<>();

    GpuOperatorSettings(JsonNode root, boolean chart) {
        this.root = root;
        this.chart = chart;
    }

    boolean isChart() {
        return chart;
    }

    boolean enabled(String section) {
        boolean byDefault = ENABLED_BY_DEFAULT.contains(section);
        return flag(section + ".enabled").orElse(chart ? CHART_DEFAULTS.getOrDefault(section, byDefault) : byDefault);
    }

    Optional<Boolean> flag(String path) {
        return matching(path, "(?i)true|false", "true or false").map(Boolean::parseBoolean);
    }

    Optional<Integer> number(String path) {
        return matching(path, "[0-9]{1,9}(\\.0+)?", "a whole number").map(digits -> (int) Double.parseDouble(digits));
    }

    private Optional<String> matching(String path, String syntax, String expected) {
        var text = text(path);
        if (text.isPresent() && !text.get().matches(syntax)) {
            throw new BadInputException(
                    path + ": must be " + expected + ", not '" + Messages.clip(text.get(), 40) + "'");
        }
        return text;
    }

    Optional<String> text(String path) {
        var value = take(path);
        if (value.isPresent() && !value.get().isValueNode()) {
            throw new BadInputException(path + ": must be a single value; check its indentation");
        }
        return value.map(found -> found.asText().strip());
    }

    List<JsonNode> list(String path) {
        var value = take(path);
        if (value.isPresent() && !value.get().isArray()) {
            throw new BadInputException(path + ": must be a list");
        }
        return value.stream().flatMap(JsonNode::valueStream).toList();
    }

    /** Returns a map of single values, such as labels, in the order of its keys. */
    Map<String, String> texts(String path) {
        var value = take(path).orElse(HelmValues.none());
        if (!value.isObject() || value.valueStream().anyMatch(JsonNode::isContainerNode)) {
            throw new BadInputException(path + ": must map keys to single values; check its indentation");
        }
        var texts = new TreeMap<String, String>();
        value.propertyStream()
                .filter(entry -> !entry.getValue().isNull())
                .forEach(entry -> texts.put(entry.getKey(), entry.getValue().asText()));
        return texts;
    }

    /** Returns the value of an environment variable, without marking its list. */
    Optional<String> variable(String path, String name) {
        return peek(path).flatMap(env -> valueOf(name, env));
    }

    /** The last entry of a name wins, as it does in a container. */
    static Optional<String> valueOf(String name, JsonNode env) {
        return env.valueStream()
                .filter(variable -> variable.path("name").asText().equals(name))
                .map(variable -> variable.path("value").asText(""))
                .reduce((earlier, later) -> later);
    }

    /** Returns a setting, and marks it and everything below it as read. */
    Optional<JsonNode> take(String path) {
        read.add(path);
        return peek(path);
    }

    /** Returns a setting without marking it. As in the chart's templates, null, "", [] and {} count as unset. */
    Optional<JsonNode> peek(String path) {
        int dot = path.lastIndexOf('.');
        var key = path.substring(dot + 1);
        var parent = dot < 0 ? Optional.of(root) : peek(path.substring(0, dot));
        if (dot >= 0 && parent.isPresent() && !parent.get().isObject()) {
            throw new BadInputException(
                    path.substring(0, dot) + ": must contain settings such as " + key + "; check its indentation");
        }
        return parent.map(node -> node.path(key)).filter(value -> !isBlank(value));
    }

    /** Marks a setting as read if it has the value that gpunode always uses. */
    void ignoreIf(String path, String value) {
        if (peek(path).filter(found -> found.asText().equalsIgnoreCase(value)).isPresent()) {
            read.add(path);
        }
    }

    /** Reports each setting that was not read, unless its section is disabled. */
    void reportUnread(Notes notes) {
        reportUnread(root, "", notes);
    }

    private void reportUnread(JsonNode node, String path, Notes notes) {
        boolean disabled = Stream.of("enabled", "enable")
                .anyMatch(key -> node.path(key).asText().equalsIgnoreCase("false"));
        if (read.contains(path) || isBlank(node) || (disabled && !path.isEmpty())) {
            return;
        }
        if (!node.isObject()) {
            UnsupportedSettings.report(path, node.asText(), notes);
        }
        for (var field : node.properties()) {
            // Helm does not treat the key "toolkit.enabled" as a path. The quotes keep it from counting as read.
            var key = field.getKey().contains(".") ? "\"" + field.getKey() + "\"" : field.getKey();
            reportUnread(field.getValue(), path.isEmpty() ? key : path + "." + key, notes);
        }
    }

    private static boolean isBlank(JsonNode node) {
        return node.isContainerNode() ? node.isEmpty() : node.asText("").isBlank();
    }
}
