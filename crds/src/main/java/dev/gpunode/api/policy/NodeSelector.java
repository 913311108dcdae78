package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Required;
import io.fabric8.generator.annotation.Size;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A Kubernetes LabelSelector, spelt out so that the schema can bound and check it. */
public record NodeSelector(
        @Size(max = 64) @JsonPropertyDescription("Labels that a node must have.")
        Map<String, String> matchLabels,

        @Size(max = 32) @JsonPropertyDescription("Requirements that must all hold.")
        List<Requirement> matchExpressions,

        @JsonPropertyDescription("True selects every node, and excludes the other two fields.") @Nullable
        Boolean allNodes) {

    public NodeSelector {
        matchLabels = Objects.requireNonNullElse(matchLabels, Map.of());
        matchExpressions = Objects.requireNonNullElse(matchExpressions, List.of());
    }

    // SHIM: use NodeSelector.ofLabels
    public NodeSelector(Map<String, String> matchLabels, List<Requirement> matchExpressions) {
        this(matchLabels, matchExpressions, null);
    }

    boolean namesLabels() {
        return !matchLabels.isEmpty() || !matchExpressions.isEmpty();
    }

    boolean asksForAllNodes() {
        return Boolean.TRUE.equals(allNodes);
    }

    /** A selector that names no label selects every node, also one that was stored before it had to say allNodes. */
    public boolean selects(Map<String, String> labels) {
        return matchLabels.entrySet().stream()
                        .allMatch(label -> label.getValue().equals(labels.get(label.getKey())))
                && matchExpressions.stream().allMatch(r -> r.holds(labels.get(r.key)));
    }

    public enum Operator {
        @JsonProperty("In")
        IN,
        @JsonProperty("NotIn")
        NOT_IN,
        @JsonProperty("Exists")
        EXISTS,
        @JsonProperty("DoesNotExist")
        DOES_NOT_EXIST
    }

    public record Requirement(
            @Required @JsonPropertyDescription("The label's key.")
            String key,

            @Required @JsonPropertyDescription("How the label relates to the values.")
            Operator operator,

            @Size(max = 256) @JsonPropertyDescription("For In and NotIn only.")
            List<String> values) {

        public Requirement {
            values = Objects.requireNonNullElse(values, List.of());
        }

        boolean holds(@Nullable String value) {
            return switch (operator) {
                case IN -> value != null && values.contains(value);
                case NOT_IN -> value == null || !values.contains(value);
                case EXISTS -> value != null;
                case DOES_NOT_EXIST -> value == null;
            };
        }
    }

    public static NodeSelector ofLabels(Map<String, String> matchLabels, List<Requirement> matchExpressions) {
        return new NodeSelector(matchLabels, matchExpressions, null);
    }
}
