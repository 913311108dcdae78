package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Size;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The settings of the NVIDIA driver or of the vGPU manager. */
public record DriverSettings(
        @JsonPropertyDescription(
                "Who provides the driver. With Host, it is installed on the host. With Managed, gpunode runs it in a pod. With External, another operator runs it. Auto chooses Host or External if such a driver is present, and Managed otherwise.")
        Source source,

        @JsonPropertyDescription(IMAGE) String image,

        @JsonPropertyDescription(
                "The driver version, which is required if gpunode runs the driver. The node's OS is appended to form the image tag, unless the value is a digest that starts with sha256:.")
        @Nullable
        String version,

        @JsonPropertyDescription(
                "If true, gpunode uses images that were built for the node's kernel. They download nothing when they start.")
        boolean precompiled,

        @JsonPropertyDescription("The type of NVIDIA kernel modules to load.")
        ModuleType kernelModuleType,

        @Size(max = 16) @JsonPropertyDescription(PULL_SECRETS)
        List<String> imagePullSecrets,

        @Size(max = 64) @JsonPropertyDescription(ENV) List<Variable> env,

        @Size(max = 16) @JsonPropertyDescription(ENV_FROM) @Nullable
        List<EnvSource> envFrom,

        @JsonPropertyDescription(RESOURCES) @Nullable Resources resources)
        implements PodSettings {

    static final DriverSettings NO_IMAGE =
            new DriverSettings(Source.AUTO, "", null, false, ModuleType.AUTO, List.of(), List.of(), null, null);

    public enum ModuleType {
        @JsonProperty("Auto")
        AUTO,
        @JsonProperty("Open")
        OPEN,
        @JsonProperty("Proprietary")
        PROPRIETARY
    }

    public DriverSettings {
        imagePullSecrets = Objects.requireNonNullElse(imagePullSecrets, List.of());
        env = Objects.requireNonNullElse(env, List.of());
        envFrom = envFrom == null || envFrom.isEmpty() ? null : envFrom;
    }
}
