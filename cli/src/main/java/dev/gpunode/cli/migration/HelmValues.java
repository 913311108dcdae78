package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.core.input.BadInputException;
import dev.gpunode.core.input.YamlDocuments;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Combines values as Helm does. No argument is changed. */
final class HelmValues {
    private static final JsonNodeFactory NODES = JsonNodeFactory.instance;

    /** One step of a name such as toolkit.env[0].name: a list index, or a key in which a backslash escapes a dot. */
    private static final Pattern STEP = Pattern.compile("\\[([0-9]{1,3})]|((?:\\\\.|[^.\\[\\\\])++)");

    private HelmValues() {}

    static JsonNode none() {
        return NODES.objectNode();
    }

    /** Values that an object holds under that key, as a map or as YAML text. */
    static JsonNode of(JsonNode held, String key) {
        if (held.isMissingNode() || held.isNull()) {
            return none();
        }
        var documents = held.isTextual() ? embedded(held, key) : List.of(held);
        if (!documents.stream().allMatch(JsonNode::isObject)) {
            throw new BadInputException(key + ": must hold Helm values; check its indentation");
        }
        return documents.stream().reduce(none(), HelmValues::merge);
    }

    static List<JsonNode> embedded(JsonNode text, String key) {
        try {
            return YamlDocuments.objects(text.asText());
        } catch (BadInputException e) {
            throw new BadInputException("within " + key + ", " + e.getMessage());
        }
    }

    /** As Helm merges files: the later wins, lists are replaced, and null removes. */
    static JsonNode merge(JsonNode earlier, JsonNode later) {
        if (!(earlier instanceof ObjectNode base) || !later.isObject()) {
            return later;
        }
        var merged = base.deepCopy();
        later.properties()
                .forEach(field -> merged.set(field.getKey(), merge(base.path(field.getKey()), field.getValue())));
        return merged;
    }

    /** As {@code helm --set name=value}, where {a,b} is a list. */
    static JsonNode set(JsonNode values, String name, JsonNode value) {
        var steps = STEP.matcher(name).results().toList();
        if (steps.isEmpty() || steps.size() > 32 || steps.get(0).group(1) != null) {
            throw new BadInputException("the Helm parameter '" + name + "' needs a name such as toolkit.enabled");
        }
        var text = value.asText();
        if (text.startsWith("{") && text.endsWith("}")) {
            var list = NODES.arrayNode();
            Stream.of(text.substring(1, text.length() - 1).split(",", -1))
                    .filter(item -> !item.isEmpty())
                    .forEach(list::add);
            return set(values, steps, list);
        }
        return set(values, steps, text.equals("null") ? NODES.nullNode() : value);
    }

    private static JsonNode set(JsonNode node, List<MatchResult> steps, JsonNode value) {
        if (steps.isEmpty()) {
            return value;
        }
        var step = steps.get(0);
        var rest = steps.subList(1, steps.size());
        if (step.group(1) == null) {
            var key = step.group(2).replaceAll("\\\\(.)", "$1");
            var object = node instanceof ObjectNode old ? old.deepCopy() : NODES.objectNode();
            return object.set(key, set(node.path(key), rest, value));
        }
        int index = Integer.parseInt(step.group(1));
        var list = NODES.arrayNode().addAll(node.isArray() ? node.valueStream().toList() : List.of());
        while (list.size() <= index) {
            list.addNull();
        }
        list.set(index, set(node.path(index), rest, value));
        return list;
    }
}
