package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Required;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** What the operator has found for one {@link ConfigMapReference}. It has a copy, a problem, or both. */
public record ConfigMapCopy(
        @Required @JsonPropertyDescription("The reference in the spec.")
        ConfigMapReference source,

        @JsonPropertyDescription("The name of the immutable copy that the pods use. It is a hash of the contents.")
        @Nullable
        String copy,

        @JsonPropertyDescription("The keys of the copy.") List<String> keys,

        @JsonPropertyDescription(
                "Why the ConfigMap cannot be used now. If there is a copy, it has the earlier contents.")
        @Nullable
        String problem) {

    public ConfigMapCopy {
        keys = Objects.requireNonNullElse(keys, List.of());
    }
}
