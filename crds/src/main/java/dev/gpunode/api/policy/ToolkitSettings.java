package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Size;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The settings of the NVIDIA container toolkit. */
public record ToolkitSettings(
        @JsonPropertyDescription(
                "Who provides the toolkit. With Host, it is installed on the host. With Managed, gpunode runs it, and it edits the container runtime's configuration. With External, another operator runs it. Auto chooses Host if the host has a toolkit, External if the driver is External, and Managed otherwise.")
        Source source,

        @JsonPropertyDescription(
                "Whether containers get their GPUs through CDI. With Auto and a host toolkit, CDI is used if the host has CDI specs. With Auto and a managed toolkit, it is used if the container runtime supports it.")
        Cdi cdi,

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

        @JsonPropertyDescription(PULL_POLICY) @Nullable ImagePullPolicy imagePullPolicy)
        implements PodSettings {

    public enum Cdi {
        @JsonProperty("Auto")
        AUTO,
        @JsonProperty("Enabled")
        ENABLED,
        @JsonProperty("Disabled")
        DISABLED
    }

    public ToolkitSettings {
        imagePullSecrets = Objects.requireNonNullElse(imagePullSecrets, List.of());
        env = Objects.requireNonNullElse(env, List.of());
        envFrom = envFrom == null || envFrom.isEmpty() ? null : envFrom;
        podLabels = KeySyntax.POD_METADATA.check("podLabels", podLabels);
        podAnnotations = KeySyntax.POD_METADATA.check("podAnnotations", podAnnotations);
    }
}
