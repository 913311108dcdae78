package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Required;
import io.fabric8.generator.annotation.Size;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The admin's own test of a node's GPUs. */
public record ValidationWorkload(
        @Required @JsonPropertyDescription("The image, with its tag or digest.")
        String image,

        @Size(min = 1, max = 32)
        @JsonPropertyDescription("The program and its arguments. If it is unset, the image's entrypoint runs.")
        @Nullable
        List<String> command,

        @Size(max = 16) @JsonPropertyDescription(PodSettings.PULL_SECRETS) @Nullable
        List<String> imagePullSecrets) {}
