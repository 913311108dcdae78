package dev.gpunode.api;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.policy.Disruption;
import dev.gpunode.api.policy.FieldDisruptions;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Writes docs/reference/fields.md from the CRDs. {@code make crds} runs it. */
final class FieldReference {
    private static final String INTRODUCTION = """
            # Fields

            <!-- Written by 'make crds'. Edit the descriptions in crds/src/main/java instead. -->

            This page lists every field of `gpunode.dev/v1alpha1`, as `kubectl explain` does. Both resources are cluster-scoped.
            [Writing policies](../guides/policies.md) says how the fields work together.
            """;

    private static final List<Map.Entry<String, String>> LIMITS = List.of(
            Map.entry("minimum", "The minimum is %s."),
            Map.entry("maximum", "The maximum is %s."),
            Map.entry("maxItems", "It can have up to %s items."),
            Map.entry("maxProperties", "It can have up to %s entries."));

    private final StringBuilder page = new StringBuilder(INTRODUCTION);

    /** Where each set of fields was first listed. Later uses point there. */
    private final Map<JsonNode, String> listed = new LinkedHashMap<>();

    /** The tables of earlier resources, by their text. A GpuNode repeats much of a policy, without its defaults. */
    private final Map<List<String>, String> inherited = new HashMap<>();

    private record Table(String path, JsonNode schema) {}

    private FieldReference() {}

    /** Takes the page to write, and then the CRDs' files. */
    public static void main(String... args) throws IOException {
        Files.writeString(
                Path.of(args[0]), of(Stream.of(args).skip(1).map(Path::of).toList()));
    }

    static String of(List<Path> definitions) throws IOException {
        var reference = new FieldReference();
        for (var file : definitions) {
            reference.resource(new KubernetesSerialization().unmarshal(Files.readString(file), JsonNode.class));
        }
        reference.edits();
        return reference.page.toString();
    }

    private void edits() {
        page.append("""

                ## What an edit disrupts

                This table gives the largest disruption that a change to each field of a policy's spec can cause. A row also covers the fields below it.
                `kubectl gpunode plan` says what one edit does to each node.

                | Effect | Fields |
                |---|---|
                """);
        for (var disruption : Disruption.values()) {
            var fields = FieldDisruptions.table().entrySet().stream()
                    .filter(row -> row.getValue() == disruption)
                    .map(row -> code(row.getKey()))
                    .collect(Collectors.joining(", "));
            page.append("| " + disruption.effect() + " | " + fields + " |\n");
        }
    }

    private void resource(JsonNode crd) {
        var kind = crd.at("/spec/names/kind").asText();
        var schema = crd.at("/spec/versions/0/schema/openAPIV3Schema");
        page.append("\n## " + kind + "\n\n" + schema.path("description").asText() + "\n");
        table(new Table(kind, schema));
        listed.forEach((fields, path) -> inherited.putIfAbsent(wording(fields), path));
    }

    private void table(Table table) {
        page.append("\n| Field | Type | Default | Meaning |\n|---|---|---|---|\n");
        var below = new ArrayList<Table>();
        for (var field : table.schema.path("properties").properties()) {
            var schema = field.getValue();
            page.append("| `%s` | %s | %s | %s |\n"
                    .formatted(
                            field.getKey(),
                            type(table.path + "." + field.getKey(), schema, below),
                            texts(table.schema.path("required")).contains(field.getKey())
                                    ? "required"
                                    : defaultOf(schema),
                            meaning(schema)));
        }
        for (var next : below) {
            page.append("\n### " + next.path + "\n");
            table(next);
        }
    }

    /** Adds an object whose fields have no table yet to {@code below}. */
    private String type(String path, JsonNode schema, List<Table> below) {
        if (schema.has("items")) {
            return "list of " + type(path, schema.get("items"), below);
        }
        if (schema.has("additionalProperties")) {
            return "map of " + type(path, schema.get("additionalProperties"), below);
        }
        if (schema.has("properties")) {
            ObjectNode fields = schema.deepCopy();
            var first = Optional.ofNullable(inherited.get(wording(schema)))
                    .or(() -> Optional.ofNullable(listed.putIfAbsent(fields.retain("properties", "required"), path)));
            if (first.isEmpty()) {
                below.add(new Table(path, schema));
            }
            var heading = first.orElse(path);
            return "[object](#" + heading.replace(".", "").toLowerCase(Locale.ROOT) + ")";
        }
        if (schema.has("enum")) {
            return texts(schema.get("enum")).stream().map(FieldReference::code).collect(Collectors.joining(", "));
        }
        if (schema.path("x-kubernetes-int-or-string").asBoolean()) {
            return "integer or string";
        }
        return schema.path("format").asText().equals("date-time")
                ? "time"
                : schema.path("type").asText();
    }

    private static List<String> wording(JsonNode schema) {
        return schema.path("properties")
                .propertyStream()
                .map(field -> field.getKey() + " "
                        + field.getValue().path("description").asText())
                .toList();
    }

    private static String defaultOf(JsonNode schema) {
        var value = schema.path("default");
        if (value.isMissingNode() || value.isNull() || value.isObject()) {
            return "";
        }
        return code(value.isTextual() ? value.asText() : value.toString());
    }

    private static String meaning(JsonNode schema) {
        var sentences = new ArrayList<>(List.of(schema.path("description").asText()));
        for (var limit : LIMITS) {
            if (schema.has(limit.getKey())) {
                sentences.add(
                        limit.getValue().formatted(schema.get(limit.getKey()).asLong()));
            }
        }
        return String.join(" ", sentences).strip().replaceAll("\\s+", " ").replaceAll("[|*<]", "\\\\$0");
    }

    private static List<String> texts(JsonNode array) {
        return array.valueStream().map(JsonNode::asText).toList();
    }

    private static String code(String text) {
        return text.isEmpty() ? "`\"\"`" : "`" + text + "`";
    }
}
