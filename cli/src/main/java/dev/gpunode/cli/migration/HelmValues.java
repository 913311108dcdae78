package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.cli.text.Serializer;
import dev.gpunode.core.input.BadInputException;
import dev.gpunode.core.input.YamlDocuments;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Combines values as Helm does. No method changes its arguments. */
final class HelmValues {
    private static final JsonNodeFactory NODES = JsonNodeFactory.instance;

    /** One segment of a name such as toolkit.env[0].name: a list index, or a key in which a backslash escapes a dot. */
    private static final Pattern SEGMENT = Pattern.compile("\\[([0-9]{1,3})]|((?:\\\\.|[^.\\[\\\\])++)");

    private static final int MAX_SEGMENTS = 32;

    private HelmValues() {}

    static ObjectNode none() {
        return NODES.objectNode();
    }

    /** Reads the values in a field, which is a map or YAML text. The key names the field in error messages. */
    static JsonNode of(JsonNode field, String key) {
        var documents = documents(field, key);
        if (!documents.stream().allMatch(JsonNode::isObject)) {
            throw new BadInputException(key + ": must contain Helm values; check its indentation");
        }
        return mergeAll(documents);
    }

    /** Parses a field that is YAML text. Any other field is its own document, unless it is unset. */
    static List<JsonNode> documents(JsonNode field, String key) {
        if (field.isMissingNode() || field.isNull()) {
            return List.of();
        }
        return field.isTextual()
                ? ImportContext.within(key, () -> YamlDocuments.objects(field.asText()))
                : List.of(field);
    }

    static JsonNode mergeAll(List<JsonNode> layers) {
        return layers.stream().reduce(none(), HelmValues::merge);
    }

    /** Merges as Helm merges files: the later value wins, lists are replaced, and null removes a value. */
    static JsonNode merge(JsonNode earlier, JsonNode later) {
        if (!(earlier instanceof ObjectNode base) || !later.isObject()) {
            return later;
        }
        var merged = base.deepCopy();
        later.forEachEntry((key, value) -> merged.set(key, merge(base.path(key), value)));
        return merged;
    }

    /** Works like {@code helm --set name=value}, where {a,b} is a list. */
    static JsonNode set(JsonNode values, String name, JsonNode value) {
        var segments = SEGMENT.matcher(name).results().toList();
        if (segments.isEmpty()
                || segments.size() > MAX_SEGMENTS
                || segments.get(0).group(1) != null) {
            throw new BadInputException("the Helm parameter '" + name + "' needs a name such as toolkit.enabled");
        }
        var text = value.asText();
        if (text.startsWith("{") && text.endsWith("}")) {
            var items = Stream.of(text.substring(1, text.length() - 1).split(",", -1));
            var list = items.filter(item -> !item.isEmpty()).toList();
            return set(values, segments, Serializer.tree(list));
        }
        return set(values, segments, text.equals("null") ? NODES.nullNode() : value);
    }

    private static JsonNode set(JsonNode node, List<MatchResult> segments, JsonNode value) {
        if (segments.isEmpty()) {
            return value;
        }
        var segment = segments.get(0);
        var rest = segments.subList(1, segments.size());
        if (segment.group(1) == null) {
            var key = segment.group(2).replaceAll("\\\\(.)", "$1");
            var object = node instanceof ObjectNode old ? old.deepCopy() : none();
            return object.set(key, set(node.path(key), rest, value));
        }
        int index = Integer.parseInt(segment.group(1));
        var list = node instanceof ArrayNode old ? old.deepCopy() : NODES.arrayNode();
        while (list.size() <= index) {
            list.addNull();
        }
        list.set(index, set(node.path(index), rest, value));
        return list;
    }
}
