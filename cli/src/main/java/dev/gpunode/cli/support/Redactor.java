package dev.gpunode.cli.support;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.databind.node.TextNode;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.PodSettings.Variable;
import dev.gpunode.cli.text.Serializer;
import dev.gpunode.core.journal.Journal;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/**
 * Takes the secrets out of a bundle. A variable's value may be a password, and it is copied far: from a policy into GpuNodes,
 * journals, pods, last-applied annotations, and perhaps a log line. So every object is cleaned first, and the values that
 * went are then struck from all text.
 */
final class Redactor {
    static final String MARK = "REDACTED";

    /** Striking out a shorter value, such as "true", would make the rest unreadable. */
    private static final int SHORTEST = 6;

    private static final Pattern URL_USER = Pattern.compile("(?<=://)[^/\\s\"']+(?=@)");
    private static final Pattern TOKEN =
            Pattern.compile("eyJ[\\w-]{8,}\\.[\\w-]{8,}\\.[\\w-]*|(?<=(?i:bearer) )[\\w.~+/=-]{16,}");
    private static final List<String> OUR_ANNOTATIONS = List.of(
            WellKnownKeys.GROUP + "/", "nvidia.com/", WellKnownKeys.SCALE_DOWN_DISABLED, WellKnownKeys.DO_NOT_DISRUPT);

    private final Set<String> values = new HashSet<>();

    /** A pod's variable came from a policy if an applied target has its hash, even if the policy has moved on since. */
    private final Set<Variable> ofPods = new HashSet<>();

    private final Set<String> hashes = new HashSet<>();

    /** A copy with no variable's value, and no annotation but those that gpunode reads. */
    JsonNode clean(Object object) {
        var copy = Serializer.tree(object).deepCopy();
        visit(copy);
        ofPods.stream()
                .filter(variable -> hashes.contains(variable.withoutValue().valueHash()))
                .forEach(variable -> values.add(variable.value()));
        return copy;
    }

    /** Call it once every object has been cleaned. */
    String scrub(String text) {
        var scrubbed = text;
        for (var value : values.stream()
                .sorted(Comparator.comparing(String::length).reversed())
                .toList()) {
            scrubbed = scrubbed.replace(value, MARK);
        }
        return TOKEN.matcher(URL_USER.matcher(scrubbed).replaceAll(MARK)).replaceAll(MARK);
    }

    /** The same for each string of an object, before quoting or escaping can disguise a value. */
    JsonNode scrub(JsonNode node) {
        if (node instanceof ObjectNode object) {
            object.properties().forEach(field -> field.setValue(scrub(field.getValue())));
        } else if (node instanceof ArrayNode array) {
            IntStream.range(0, array.size()).forEach(i -> array.set(i, scrub(array.get(i))));
        }
        return node.isTextual() ? TextNode.valueOf(scrub(node.asText())) : node;
    }

    private void visit(JsonNode node) {
        if (node instanceof ObjectNode object) {
            object.remove(List.of("managedFields", "command", "args", "httpHeaders"));
            // gpunode's own settings in a pod are no secret, and striking them out would take its paths along.
            boolean container = object.has("imagePullPolicy");
            object.path("env").forEach(variable -> hide(variable, !container));
            if (object.get("annotations") instanceof ObjectNode annotations) {
                annotations
                        .properties()
                        .removeIf(entry -> OUR_ANNOTATIONS.stream().noneMatch(entry.getKey()::startsWith));
                if (annotations.has(WellKnownKeys.JOURNAL)) {
                    annotations.set(
                            WellKnownKeys.JOURNAL,
                            journal(annotations.path(WellKnownKeys.JOURNAL).asText()));
                }
            }
            // A container's last words are the end of its output.
            if (object.get("terminated") instanceof ObjectNode terminated) {
                terminated.remove("message");
            }
        }
        node.forEach(this::visit);
    }

    private void hide(JsonNode variable, boolean everywhere) {
        if (variable instanceof ObjectNode entry && entry.has("valueHash")) {
            // A hash would let a reader of the bundle test guesses.
            hashes.add(entry.path("valueHash").asText());
            entry.put("valueHash", MARK);
        }
        if (variable instanceof ObjectNode entry && entry.has("value")) {
            var value = entry.path("value").asText();
            if (!everywhere && value.length() >= SHORTEST) {
                ofPods.add(Variable.of(entry.path("name").asText(), value));
            }
            if (everywhere && value.length() >= SHORTEST && !value.equals(MARK)) {
                values.add(value);
            }
            entry.put("value", MARK);
        }
    }

    /** One that cannot be read cannot be cleaned. */
    private static JsonNode journal(String text) {
        return Journal.read(text)
                .readable()
                .map(Serializer::tree)
                .orElse(TextNode.valueOf(MARK + ": unreadable, " + text.length() + " characters"));
    }
}
