package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Required;
import io.fabric8.generator.annotation.Size;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A Kubernetes LabelSelector. It is declared here so that the schema can limit and validate it. */
public record NodeSelector(
        @Size(max = 64) @JsonPropertyDescription("The labels that a node must have.")
        Map<String, String> matchLabels,

        @Size(max = 32) @JsonPropertyDescription("The requirements that a node must all meet.")
        List<Requirement> matchExpressions,

        @JsonPropertyDescription(
                "If true, every node is selected. It cannot be combined with matchLabels or matchExpressions.")
        @Nullable
        Boolean allNodes) {

    public NodeSelector {
        matchLabels = Objects.requireNonNullElse(matchLabels, Map.of());
        matchExpressions = Objects.requireNonNullElse(matchExpressions, List.of());
    }

    boolean namesLabels() {
        return !matchLabels.isEmpty() || !matchExpressions.isEmpty();
    }

    boolean asksForAllNodes() {
        return Boolean.TRUE.equals(allNodes);
    }

    /** A selector without labels selects every node. That includes one that was stored before allNodes was required. */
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
            @Required @JsonPropertyDescription("The key of the label.")
            String key,

            @Required @JsonPropertyDescription("The relation between the label and the values.")
            Operator operator,

            @Size(max = 256) @JsonPropertyDescription("The values to compare with. Only In and NotIn take values.")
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
