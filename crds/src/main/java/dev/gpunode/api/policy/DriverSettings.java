package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.CanonicalJson;
import io.fabric8.generator.annotation.Required;
import io.fabric8.generator.annotation.Size;
import java.util.List;
import java.util.Map;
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

        @JsonPropertyDescription(RESOURCES) @Nullable Resources resources,

        @Size(max = 32) @JsonPropertyDescription(POD_LABELS) @Nullable
        Map<String, String> podLabels,

        @Size(max = 32) @JsonPropertyDescription(POD_ANNOTATIONS) @Nullable
        Map<String, String> podAnnotations,

        @JsonPropertyDescription(PRIORITY_CLASS) @Nullable String priorityClassName,

        @JsonPropertyDescription(PULL_POLICY) @Nullable ImagePullPolicy imagePullPolicy,

        @Size(max = 4)
        @JsonPropertyDescription(
                "Parameters of the kernel modules nvidia, nvidia-uvm, nvidia-modeset and nvidia-peermem, such as {nvidia: {NVreg_EnableGpuFirmware: \"0\"}}.")
        @Nullable
        Map<String, Map<String, String>> moduleParameters,

        @JsonPropertyDescription("Package repositories from which the driver's container downloads kernel headers.")
        @Nullable
        ConfigMapFiles repositories,

        @JsonPropertyDescription("CA certificates that the driver's container trusts, such as that of a proxy.")
        @Nullable
        ConfigMapFiles certificates,

        @JsonPropertyDescription("The license settings of a vGPU guest driver.") @Nullable
        Licensing licensing,

        @JsonPropertyDescription("GPUDirect RDMA.") GpuDirect.@Nullable Rdma rdma,

        @JsonPropertyDescription("GDRCopy. It needs a driver that is not precompiled.")
        GpuDirect.@Nullable Module gdrcopy,

        @JsonPropertyDescription(
                "GPUDirect Storage. It needs the open kernel modules, and a driver that is not precompiled.")
        GpuDirect.@Nullable Module gds)
        implements PodSettings {

    static final DriverSettings NO_IMAGE =
            CanonicalJson.select(new Defaults(Source.AUTO, "", false, ModuleType.AUTO), DriverSettings.class);

    private record Defaults(Source source, String image, boolean precompiled, ModuleType kernelModuleType) {}

    public record Licensing(
            @Required
            @JsonPropertyDescription(
                    "The name of a Secret in the operator's namespace, with the keys gridd.conf and client_configuration_token.tok. The driver reads them when it starts.")
            String secret) {}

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
        podLabels = KeySyntax.POD_METADATA.check("podLabels", podLabels);
        podAnnotations = KeySyntax.POD_METADATA.check("podAnnotations", podAnnotations);
        moduleParameters = KeySyntax.MODULE.check("moduleParameters", moduleParameters);
        if (moduleParameters != null) {
            moduleParameters.values().forEach(values -> KeySyntax.MODULE_PARAMETER.check("moduleParameters", values));
        }
    }

    public boolean loadsRdma() {
        return rdma != null && rdma.enabled();
    }

    public boolean usesHostMofed() {
        return rdma != null && rdma.hostMofed();
    }

    public boolean loadsGdrcopy() {
        return gdrcopy != null && gdrcopy.enabled();
    }

    public boolean loadsGds() {
        return gds != null && gds.enabled();
    }
}
