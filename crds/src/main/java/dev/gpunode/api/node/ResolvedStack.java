package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.policy.Source;
import io.fabric8.generator.annotation.Required;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The software that was found on one host. It decides what each Auto in the policy means there. */
public record ResolvedStack(
        @Required @JsonPropertyDescription("The provider of the driver.")
        Source driver,

        @Required @JsonPropertyDescription("The directory on the host that holds the driver's bin and lib directories.")
        String driverRoot,

        @Required @JsonPropertyDescription("The provider of the container toolkit.")
        Source toolkit,

        @Required @JsonPropertyDescription("True if containers get their GPUs through CDI.")
        boolean cdi,

        @Required @JsonPropertyDescription("True if the operands run under the RuntimeClass nvidia.")
        boolean runtimeClass,

        @Required @JsonPropertyDescription("The container runtime, which is containerd or crio.")
        String runtime,

        @Required @JsonPropertyDescription("The container runtime's configuration file.")
        String runtimeConfig,

        @Required @JsonPropertyDescription("The path of containerd's socket.")
        String runtimeSocket,

        @JsonPropertyDescription(
                "The OS, as the tags of driver images spell it. It is set only for a managed driver whose version does not include it.")
        @Nullable
        String os,

        @JsonPropertyDescription("The kernel release. It is set only for a precompiled driver.") @Nullable
        String kernel,

        @JsonPropertyDescription(
                "True if pods get GPUs without a runtimeClassName, because nvidia is the default runtime handler or CRI-O has NVIDIA's hook.")
        @Nullable
        Boolean defaultRuntime,

        @JsonPropertyDescription(
                "The program of the host's toolkit that CDI specs use as their hook. It is unset for /usr/bin/nvidia-ctk.")
        @Nullable
        String cdiHook,

        @JsonPropertyDescription(
                "The drop-in file that a managed toolkit writes. It is set if the Kubernetes distribution reads a directory of such files.")
        @Nullable
        String runtimeDropIn,

        @JsonPropertyDescription(
                "The file from which a managed toolkit reads containerd's settings. It is unset for /etc/containerd/config.toml.")
        @Nullable
        String runtimeConfigSource,

        @JsonPropertyDescription(
                "The host's subscription files, which a managed driver needs to download kernel headers.")
        @Nullable
        List<String> subscriptionFiles) {

    public static final String CONTAINERD = "containerd";
    public static final String CRIO = "crio";

    /** The directory in which a driver container exposes its files to the host. */
    public static final String MANAGED_DRIVER_ROOT = "/run/nvidia/driver";

    public ResolvedStack on(@Nullable String newOs, @Nullable String newKernel) {
        return new ResolvedStack(
                driver,
                driverRoot,
                toolkit,
                cdi,
                runtimeClass,
                runtime,
                runtimeConfig,
                runtimeSocket,
                newOs,
                newKernel,
                defaultRuntime,
                cdiHook,
                runtimeDropIn,
                runtimeConfigSource,
                subscriptionFiles);
    }
}
