package dev.gpunode.operator.operands;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.databind.node.TextNode;
import dev.gpunode.api.CanonicalJson;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.PodTemplate;
import io.fabric8.kubernetes.api.model.PodSpec;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Fills in the {@link PodTemplate} of an operand. Values are inserted into the parsed YAML and never into a script, so text from a policy never becomes code. */
final class Templates {
    private static final Pattern PLACEHOLDER = Pattern.compile("\\{\\{([A-Za-z.-]+)}}");
    private static final Pattern JSON_PLACEHOLDER = Pattern.compile("\\{\\{([A-Za-z]+)\\.json}}");

    static final KubernetesSerialization YAML = new KubernetesSerialization();

    private Templates() {}

    static PodSpec podOf(Operand operand) {
        var template = operand.kind().template();
        var yaml = template instanceof PodTemplate.Resource resource
                ? resource(resource.file())
                : ((PodTemplate.Inline) template).yaml();
        var tree = YAML.convertValue(YAML.unmarshal(yaml, Map.class), JsonNode.class);
        return YAML.convertValue(fill(tree, operand.templateValues()), PodSpec.class);
    }

    private static JsonNode fill(JsonNode node, Map<String, String> values) {
        if (node instanceof ObjectNode object) {
            object.remove(List.of("when", "unless"));
            object.properties().forEach(field -> field.setValue(fill(field.getValue(), values)));
        } else if (node instanceof ArrayNode list) {
            list.removeIf(entry ->
                    (entry.has("when") && !isSet(entry.path("when"), values)) || isSet(entry.path("unless"), values));
            for (int i = 0; i < list.size(); i++) {
                list.set(i, fill(list.path(i), values));
            }
        } else if (node.isTextual()) {
            var json = JSON_PLACEHOLDER.matcher(node.asText());
            if (json.matches()) {
                return parse(value(json.group(1), values));
            }
            var matcher = PLACEHOLDER.matcher(node.asText());
            return new TextNode(matcher.replaceAll(match -> Matcher.quoteReplacement(value(match.group(1), values))));
        }
        return node;
    }

    private static JsonNode parse(String json) {
        try {
            return CanonicalJson.readTree(json);
        } catch (JsonProcessingException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static boolean isSet(JsonNode name, Map<String, String> values) {
        return !values.getOrDefault(name.asText(), "false").equals("false");
    }

    /** The kubelet reads $$ as an escaped dollar, and $(NAME) as a variable, even inside a script. */
    private static String value(String name, Map<String, String> values) {
        return name.endsWith(".sh")
                ? resource(name).replace("$", "$$")
                : Objects.requireNonNull(values.get(name), name);
    }

    private static String resource(String name) {
        try (var in = Objects.requireNonNull(Templates.class.getResourceAsStream(name), name)) {
            return new String(in.readAllBytes(), StandardCharsets.UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
