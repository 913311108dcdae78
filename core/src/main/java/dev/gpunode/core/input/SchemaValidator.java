package dev.gpunode.core.input;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.Messages;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;

/** Validates a document against the CRD's schema and adds its defaults, as the API server would. */
final class SchemaValidator {
    private SchemaValidator() {}

    static void apply(JsonNode schema, JsonNode value, String path) {
        var type = schema.path("type").asText("number or string");
        boolean fits = switch (type) {
            case "object" -> value.isObject();
            case "array" -> value.isArray();
            case "string" -> value.isTextual();
            case "boolean" -> value.isBoolean();
            case "integer" -> value.isNumber() && value.canConvertToExactIntegral();
            default -> value.isTextual() || value.isIntegralNumber();
        };
        if (!fits) {
            var hint = type.endsWith("string") && value.isValueNode() ? "; put it in quotes" : "";
            throw invalid(path, "must be of type " + type + ", not " + Messages.clip(value.toString(), 40) + hint);
        }
        var allowed = texts(schema.path("enum"));
        if (!allowed.isEmpty() && !allowed.contains(value.asText())) {
            throw invalid(path, Messages.clip(value.toString(), 40) + " is not one of " + String.join(", ", allowed));
        }
        if (value.isTextual()) {
            checkRange(schema, "minLength", "maxLength", value.asText().length(), path, "its length must be");
        }
        if (value.isTextual() && !matches(schema.path("pattern").asText(""), value.asText())) {
            // If the field also has a CEL rule, the message of that rule describes the pattern in words.
            var expected = schema.at("/x-kubernetes-validations/0/message")
                    .asText("must match " + schema.path("pattern").asText());
            throw invalid(path, Messages.clip(value.toString(), 80) + " " + expected);
        }
        checkRange(schema, "minimum", "maximum", value.asLong(), path, "must be");
        checkRange(schema, "minItems", "maxItems", value.size(), path, "its number of entries must be");
        checkRange(schema, "minProperties", "maxProperties", value.size(), path, "its number of entries must be");
        if (value instanceof ObjectNode object) {
            applyToFields(schema, object, path);
        } else {
            for (int i = 0; i < value.size(); i++) {
                apply(schema.path("items"), value.path(i), path + "[" + i + "]");
            }
        }
    }

    static void requireKnown(JsonNode object, List<String> known, String prefix) {
        for (var field : object.properties()) {
            if (!known.contains(field.getKey())) {
                var similar = known.stream().filter(name -> isMisspelling(name, field.getKey()));
                var guess = similar.findFirst().map(name -> "did you mean " + name + "?");
                var remedy = guess.orElse("the fields here are " + String.join(", ", known));
                throw invalid(prefix + field.getKey(), "unknown field; " + remedy);
            }
        }
    }

    private static void applyToFields(JsonNode schema, ObjectNode object, String path) {
        var fields = schema.path("properties");
        if (!schema.has("additionalProperties")) {
            var known = fields.propertyStream().map(Map.Entry::getKey).toList();
            requireKnown(object, known, path + ".");
        }
        object.properties().removeIf(field -> field.getValue().isNull());
        for (var field : fields.properties()) {
            if (!object.has(field.getKey()) && field.getValue().has("default")) {
                object.set(field.getKey(), field.getValue().path("default").deepCopy());
            }
        }
        for (var name : texts(schema.path("required"))) {
            if (!object.has(name)) {
                throw invalid(path + "." + name, "is required");
            }
        }
        for (var field : object.properties()) {
            var own = fields.has(field.getKey()) ? fields.path(field.getKey()) : schema.path("additionalProperties");
            apply(own, field.getValue(), path + "." + field.getKey());
        }
    }

    /** In the API server's patterns, $ is the end of the text. In Java, it also matches before a final line break. */
    private static boolean matches(String pattern, String text) {
        return Pattern.compile(pattern.replace("$", "\\z")).matcher(text).find();
    }

    private static void checkRange(
            JsonNode schema, String minKey, String maxKey, long amount, String path, String subject) {
        if (schema.has(minKey) && amount < schema.path(minKey).asLong()) {
            throw invalid(path, subject + " at least " + schema.path(minKey).asLong());
        }
        if (schema.has(maxKey) && amount > schema.path(maxKey).asLong()) {
            throw invalid(path, subject + " at most " + schema.path(maxKey).asLong());
        }
    }

    /** True if the names differ only in case, or by a missing, doubled or swapped letter. */
    private static boolean isMisspelling(String known, String written) {
        var a = known.toLowerCase(Locale.ROOT);
        var b = written.toLowerCase(Locale.ROOT);
        int shorter = Math.min(a.length(), b.length());
        int head = 0;
        while (head < shorter && a.charAt(head) == b.charAt(head)) {
            head++;
        }
        int tail = 0;
        while (head + tail < shorter && a.charAt(a.length() - 1 - tail) == b.charAt(b.length() - 1 - tail)) {
            tail++;
        }
        return Math.max(a.length(), b.length()) - head - tail <= 2 && head + tail >= 2;
    }

    private static List<String> texts(JsonNode array) {
        return array.valueStream().map(JsonNode::asText).toList();
    }

    private static BadInputException invalid(String path, String problem) {
        return new BadInputException(path + ": " + problem);
    }
}
