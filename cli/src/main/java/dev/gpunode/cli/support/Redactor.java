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
import java.util.TreeSet;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/**
 * Removes secrets from a bundle. The value of an environment variable may be a password, and it is copied from a policy
 * into GpuNodes, journals, pods, last-applied annotations and perhaps logs. So {@link #clean} first removes the values
 * from every object, and {@link #scrub} then replaces those values wherever they appear in text.
 */
final class Redactor {
    private static final String MARK = "REDACTED";

    /** Replacing a shorter value, such as "true", would make the remaining text unreadable. */
    private static final int MIN_SECRET_LENGTH = 6;

    private static final Pattern URL_USER = Pattern.compile("(?<=://)[^/\\s\"']+(?=@)");
    private static final Pattern TOKEN =
            Pattern.compile("eyJ[\\w-]{8,}\\.[\\w-]{8,}\\.[\\w-]*|(?<=(?i:bearer) )[\\w.~+/=-]{16,}");
    private static final List<String> KEPT_ANNOTATIONS = List.of(
            WellKnownKeys.GROUP + "/", "nvidia.com/", WellKnownKeys.SCALE_DOWN_DISABLED, WellKnownKeys.DO_NOT_DISRUPT);

    /** The longest comes first, because a secret may contain a shorter one. */
    private final Set<String> secrets =
            new TreeSet<>(Comparator.comparing(String::length).reversed().thenComparing(String::compareTo));

    /** A pod's variable came from a policy if an applied target has its hash, even if the policy has changed since. */
    private final Set<Variable> podVariables = new HashSet<>();

    private final Set<String> hashes = new HashSet<>();

    /** Returns a copy without the values of variables, and with only the annotations that gpunode reads. */
    JsonNode clean(Object object) {
        var copy = Serializer.tree(object).deepCopy();
        visit(copy);
        podVariables.stream()
                .filter(variable -> hashes.contains(variable.withoutValue().valueHash()))
                .forEach(variable -> secrets.add(variable.value()));
        return copy;
    }

    /** Call this only after every object has been cleaned. */
    String scrub(String text) {
        var scrubbed = text;
        for (var secret : secrets) {
            scrubbed = scrubbed.replace(secret, MARK);
        }
        return TOKEN.matcher(URL_USER.matcher(scrubbed).replaceAll(MARK)).replaceAll(MARK);
    }

    /** Scrubs each string of an object, before quoting or escaping can disguise a secret. */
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
            for (var variable : object.path("env")) {
                if (variable instanceof ObjectNode entry) {
                    hide(entry, object.has("imagePullPolicy"));
                }
            }
            if (object.get("annotations") instanceof ObjectNode annotations) {
                var entries = annotations.properties();
                entries.removeIf(entry -> KEPT_ANNOTATIONS.stream().noneMatch(entry.getKey()::startsWith));
                var journal = annotations.get(WellKnownKeys.JOURNAL);
                if (journal != null) {
                    annotations.set(WellKnownKeys.JOURNAL, parseJournal(journal.asText()));
                }
            }
            // A termination message can be the end of the container's log.
            if (object.get("terminated") instanceof ObjectNode terminated) {
                terminated.remove("message");
            }
        }
        node.forEach(this::visit);
    }

    private void hide(ObjectNode variable, boolean inContainer) {
        if (variable.has("valueHash")) {
            // With the hash, a reader of the bundle could test guesses of the value.
            hashes.add(variable.replace("valueHash", TextNode.valueOf(MARK)).asText());
        }
        var value = variable.has("value")
                ? variable.replace("value", TextNode.valueOf(MARK)).asText()
                : "";
        if (value.length() < MIN_SECRET_LENGTH || value.equals(MARK)) {
            return;
        }
        // A container also has gpunode's own settings. They are not secret, and scrubbing them would remove its paths.
        if (inContainer) {
            podVariables.add(Variable.of(variable.path("name").asText(), value));
        } else {
            secrets.add(value);
        }
    }

    /** A journal that cannot be read cannot be cleaned, so it is left out. */
    private static JsonNode parseJournal(String text) {
        var unreadable = TextNode.valueOf(MARK + ": unreadable, " + text.length() + " characters");
        return Journal.read(text).readable().map(Serializer::tree).orElse(unreadable);
    }
}
