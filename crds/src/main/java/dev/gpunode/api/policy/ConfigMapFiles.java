package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Required;
import io.fabric8.generator.annotation.Size;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Files that an operand gets from a ConfigMap. Each key is one file. */
public record ConfigMapFiles(
        @Required
        @JsonPropertyDescription(
                "The name of a ConfigMap in the operator's namespace. An edit of its contents starts a new revision.")
        String configMap,

        @Size(min = 1, max = MAX_KEYS)
        @JsonPropertyDescription(
                "The keys to use. If it is unset, every key is used, except that counters uses " + COUNTERS_KEY + ".")
        @Nullable
        List<String> keys) {

    public static final int MAX_KEYS = 64;

    /** GPU Operator reads custom counters from this key. */
    public static final String COUNTERS_KEY = "dcgm-metrics.csv";
}
