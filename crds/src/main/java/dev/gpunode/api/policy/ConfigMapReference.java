package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Required;
import java.util.List;
import java.util.Objects;

/** The part of a ConfigMap that a policy uses. */
public record ConfigMapReference(
        @Required @JsonPropertyDescription("The name of the ConfigMap.")
        String name,

        @JsonPropertyDescription("The keys that the policy uses. If it is empty, the policy uses every key.")
        List<String> keys,

        @JsonPropertyDescription("If true, the ConfigMap or the key need not exist.")
        boolean optional,

        @JsonPropertyDescription("If true, each key becomes a file. If false, it becomes a variable.")
        boolean files) {

    public ConfigMapReference {
        keys = Objects.requireNonNullElse(keys, List.of());
    }
}
