package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.policy.Source;
import io.fabric8.generator.annotation.Required;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** What one host was found to have, and so what each Auto in the policy means there. */
public record ResolvedStack(
        @Required @JsonPropertyDescription("Who provides the driver.")
        Source driver,

        @Required @JsonPropertyDescription("The directory on the host under which the driver has its bin and lib.")
        String driverRoot,

        @Required @JsonPropertyDescription("Who provides the container toolkit.")
        Source toolkit,

        @Required @JsonPropertyDescription("Whether GPUs reach containers through CDI.")
        boolean cdi,

        @Required @JsonPropertyDescription("Whether operands run under the RuntimeClass nvidia.")
        boolean runtimeClass,

        @Required @JsonPropertyDescription("containerd or crio.")
        String runtime,

        @Required @JsonPropertyDescription("The container runtime's configuration file.")
        String runtimeConfig,

        @Required @JsonPropertyDescription("containerd's socket.")
        String runtimeSocket,

        @JsonPropertyDescription(
                "The OS, as driver images spell it. Only for a managed driver whose version does not name it.")
        @Nullable
        String os,

        @JsonPropertyDescription("The kernel release. Only for a precompiled driver.") @Nullable
        String kernel,

        @JsonPropertyDescription("True when pods get GPUs with no runtimeClassName, because nvidia is the container"
                + " runtime's default handler or CRI-O has NVIDIA's hook.")
        @Nullable
        Boolean defaultRuntime,

        @JsonPropertyDescription(
                "The host toolkit's program that CDI specs name as their hook, unless it is /usr/bin/nvidia-ctk.")
        @Nullable
        String cdiHook,

        @JsonPropertyDescription(
                "The file that a managed toolkit writes, where the Kubernetes distribution reads a directory of drop-in files.")
        @Nullable
        String runtimeDropIn,

        @JsonPropertyDescription(
                "The file from which a managed toolkit takes containerd's settings, unless it is /etc/containerd/config.toml.")
        @Nullable
        String runtimeConfigSource,

        @JsonPropertyDescription("The host's subscription files, with which a managed driver fetches kernel headers.")
        @Nullable
        List<String> subscriptionFiles) {

    public static final String CONTAINERD = "containerd";
    public static final String CRIO = "crio";

    /** Where a driver container shows its files to the host. */
    public static final String MANAGED_DRIVER_ROOT = "/run/nvidia/driver";

    /** With none of the components that only some hosts need. */
    // SHIM: use TestApi.stack
    public ResolvedStack(
            Source driver,
            String driverRoot,
            Source toolkit,
            boolean cdi,
            boolean runtimeClass,
            String runtime,
            String runtimeConfig,
            String runtimeSocket,
            @Nullable String os,
            @Nullable String kernel) {
        this(
                driver,
                driverRoot,
                toolkit,
                cdi,
                runtimeClass,
                runtime,
                runtimeConfig,
                runtimeSocket,
                os,
                kernel,
                null,
                null,
                null,
                null,
                null);
    }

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

    // SHIM: use StackDescription.of(stack)
    public String describe() {
        return "driver " + word(driver) + ", toolkit " + word(toolkit) + ", CDI " + (cdi ? "on" : "off") + ", "
                + runtime
                + (runtimeClass && !cdi && defaultRuntime == null ? "; GPU pods need runtimeClassName: nvidia" : "");
    }

    // SHIM: use WireNames.of
    public static String word(Source source) {
        return source.name().charAt(0) + source.name().substring(1).toLowerCase(Locale.ROOT);
    }
}
