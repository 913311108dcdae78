package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Required;
import io.fabric8.generator.annotation.Size;
import java.util.Map;

/** What GPU Feature Discovery last wrote on a node. */
public record GpuFeatures(
        @Required
        @Size(max = MAX_LABELS)
        @JsonPropertyDescription("The labels, without nvidia.com/gfd.timestamp. The operator copies them to the Node.")
        Map<String, String> labels) {
    /** A node has about 30 labels, and about 13 more for each MIG profile. */
    public static final int MAX_LABELS = 256;
}
