package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Size;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The settings of an operand that only uses GPUs, such as a device plugin or the exporter. */
public record AddOnSettings(
        @JsonPropertyDescription(
                "Who runs this add-on. With Managed, gpunode runs it. With External, another operator runs it and gpunode only pauses it. With None, it does not run.")
        Provider source,

        @JsonPropertyDescription(IMAGE) String image,
        @JsonPropertyDescription(VERSION) String version,

        @Size(max = 16) @JsonPropertyDescription(PULL_SECRETS)
        List<String> imagePullSecrets,

        @Size(max = 64) @JsonPropertyDescription(ENV) List<Variable> env,

        @Size(max = 16) @JsonPropertyDescription(ENV_FROM) @Nullable
        List<EnvSource> envFrom,

        @JsonPropertyDescription(RESOURCES) @Nullable Resources resources,

        @Size(max = 32) @JsonPropertyDescription(POD_LABELS) @Nullable
        Map<String, String> podLabels,

        @Size(max = 32) @JsonPropertyDescription(POD_ANNOTATIONS) @Nullable
        Map<String, String> podAnnotations,

        @JsonPropertyDescription(PRIORITY_CLASS) @Nullable String priorityClassName,

        @JsonPropertyDescription(PULL_POLICY) @Nullable ImagePullPolicy imagePullPolicy,

        @JsonPropertyDescription("A CSV file of the DCGM fields to export, instead of the exporter's default list.")
        @Nullable
        ConfigMapFiles counters)
        implements PodSettings {

    public enum Provider {
        @JsonProperty("Managed")
        MANAGED,
        @JsonProperty("External")
        EXTERNAL,
        @JsonProperty("None")
        NONE
    }

    public AddOnSettings {
        imagePullSecrets = Objects.requireNonNullElse(imagePullSecrets, List.of());
        env = Objects.requireNonNullElse(env, List.of());
        envFrom = envFrom == null || envFrom.isEmpty() ? null : envFrom;
        podLabels = KeySyntax.POD_METADATA.check("podLabels", podLabels);
        podAnnotations = KeySyntax.POD_METADATA.check("podAnnotations", podAnnotations);
    }
}
