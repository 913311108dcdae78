package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import dev.gpunode.api.Messages;
import dev.gpunode.core.input.BadInputException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Set;
import java.util.stream.Stream;

/**
 * A ClusterPolicy's spec, or the chart's values, which have nearly the same shape. It remembers what has been read, so that
 * all the rest is reported, even a setting that did not exist when this was written.
 */
final class GpuOperatorSettings {
    /** Where the chart's default for {@code enabled} is not the resource's. */
    private static final Map<String, Boolean> CHART =
            Map.of("dcgm", false, "vfioManager", true, "vgpuDeviceManager", true, "sandboxDevicePlugin", true);

    private static final Set<String> ON_BY_DEFAULT =
            Set.of("driver", "toolkit", "devicePlugin", "gfd", "dcgm", "dcgmExporter", "migManager");

    private final JsonNode root;
    private final boolean chart;
    private final Set<String> read = new HashSet<>();

    GpuOperatorSettings(JsonNode root, boolean chart) {
        this.root = root;
        this.chart = chart;
    }

    static GpuOperatorSettings none() {
        return new GpuOperatorSettings(JsonNodeFactory.instance.objectNode(), true);
    }

    boolean isChart() {
        return chart;
    }

    boolean enabled(String section) {
        boolean usual = ON_BY_DEFAULT.contains(section);
        return flag(section + ".enabled").orElse(chart ? CHART.getOrDefault(section, usual) : usual);
    }

    Optional<Boolean> flag(String path) {
        return text(path).map(value -> switch (value.toLowerCase(Locale.ROOT)) {
            case "true" -> true;
            case "false" -> false;
            default ->
                throw new BadInputException(path + ": must be true or false, not '" + Messages.clip(value, 40) + "'");
        });
    }

    OptionalInt number(String path) {
        var text = text(path);
        if (text.isPresent() && !text.get().matches("[0-9]{1,9}(\\.0+)?")) {
            throw new BadInputException(path + ": must be a whole number, not '" + Messages.clip(text.get(), 40) + "'");
        }
        return text.stream()
                .mapToInt(digits -> (int) Double.parseDouble(digits))
                .findFirst();
    }

    Optional<String> text(String path) {
        return take(path).map(value -> {
            if (!value.isValueNode()) {
                throw new BadInputException(path + ": must be a single value; check its indentation");
            }
            return value.asText().strip();
        });
    }

    List<JsonNode> list(String path) {
        var value = take(path);
        if (value.isPresent() && !value.get().isArray()) {
            throw new BadInputException(path + ": must be a list");
        }
        return value.stream().flatMap(JsonNode::valueStream).toList();
    }

    /** Counts as read, with all that is under it. Empty for null, "", [] and {}, as in the chart's templates. */
    Optional<JsonNode> take(String path) {
        read.add(path);
        return peek(path);
    }

    Optional<JsonNode> peek(String path) {
        var node = root;
        var walked = new ArrayList<String>();
        for (var key : path.split("\\.", -1)) {
            if (!isBlank(node) && !node.isObject()) {
                throw new BadInputException(
                        String.join(".", walked) + ": must hold settings such as " + key + "; check its indentation");
            }
            node = node.path(key);
            walked.add(key);
        }
        return Optional.of(node).filter(value -> !isBlank(value));
    }

    /** For a setting that needs no field where it has the value that gpunode assumes. */
    void assume(String path, String value) {
        if (peek(path).filter(found -> found.asText().equalsIgnoreCase(value)).isPresent()) {
            read.add(path);
        }
    }

    /** The values that nothing has read, by path, without those in a section that is switched off. */
    List<Map.Entry<String, JsonNode>> unread() {
        return unread(root, "").toList();
    }

    private Stream<Map.Entry<String, JsonNode>> unread(JsonNode node, String path) {
        if (read.contains(path) || isBlank(node)) {
            return Stream.empty();
        }
        if (!node.isObject()) {
            return Stream.of(Map.entry(path, node));
        }
        boolean off = !path.isEmpty()
                && Stream.of("enabled", "enable")
                        .anyMatch(key -> node.path(key).asText().equalsIgnoreCase("false"));
        return node.properties().stream()
                .filter(field -> !off)
                .flatMap(field -> unread(field.getValue(), (path.isEmpty() ? "" : path + ".") + step(field.getKey())));
    }

    /** To Helm, the key "toolkit.enabled" is not enabled within toolkit, so it must not count as read. */
    private static String step(String key) {
        return key.contains(".") ? "\"" + key + "\"" : key;
    }

    private static boolean isBlank(JsonNode node) {
        return node.isMissingNode()
                || node.isNull()
                || (node.isValueNode() ? node.asText().isBlank() : node.isEmpty());
    }
}
