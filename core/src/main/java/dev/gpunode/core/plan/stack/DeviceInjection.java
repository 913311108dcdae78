package dev.gpunode.core.plan.stack;

import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.policy.HostPaths;
import dev.gpunode.api.policy.OperandsSpec;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.ToolkitSettings;
import dev.gpunode.core.host.Containerd;
import dev.gpunode.core.host.Containerd.Distribution;
import dev.gpunode.core.host.Installed;
import java.util.Optional;

/**
 * Chooses how GPUs get into containers on one host, or says why they cannot.
 *
 * @param toolkit who provides the container toolkit there
 */
record DeviceInjection(
        String where, Installed installed, KubeletRuntime runtime, OperandsSpec software, Source toolkit) {
    private static final String CONFIG_FIELD = "spec.hostPaths.containerdConfig";
    private static final String TALOS_REMEDY = "Install the system extension nvidia-container-toolkit.";

    boolean cdi() {
        return switch (software.toolkit().cdi()) {
            case ENABLED -> true;
            case DISABLED -> false;
            case AUTO ->
                toolkit == Source.HOST
                        ? installed.cdiSpecs() && installed.cdiHook() != null && runtime.readsCdi()
                        : unchangedRuntime().map(KubeletRuntime::readsCdi).orElse(!runtime.predatesCdi());
        };
    }

    /** Without CDI, the toolkit's image gives CRI-O a hook instead of a handler. */
    boolean runtimeClass() {
        return toolkit == Source.HOST ? runtime.hasHostHandler() : cdi() || runtime.kind() != KubeletRuntime.Kind.CRIO;
    }

    /** Without CDI, the toolkit's image makes its handler the default one. */
    boolean defaultRuntime() {
        return toolkit == Source.HOST
                ? runtime.hasHostDefault()
                : unchangedRuntime().map(KubeletRuntime::defaultsToNvidia).orElse(!cdi());
    }

    /** Says why containers would get no GPU. */
    Optional<StatusReason> problem() {
        if (toolkit == Source.HOST && !runtimeClass() && !defaultRuntime()) {
            return unknownConfiguration().or(this::missingHandler);
        }
        return toolkit == Source.MANAGED
                ? unknownConfiguration().or(this::notConfigurable).or(this::cdiIgnored)
                : cdiIgnored();
    }

    /** Returns the runtime as it will be, if a managed toolkit makes no lasting change to it. */
    private Optional<KubeletRuntime> unchangedRuntime() {
        if (runtime.kind() != KubeletRuntime.Kind.CONTAINERD) {
            return Optional.empty();
        }
        if (runtime.containerd().discardsEdits()) {
            return Optional.of(runtime.withoutImports());
        }
        return toolkit == Source.EXTERNAL && runtime.namesHandler() ? Optional.of(runtime) : Optional.empty();
    }

    private Optional<StatusReason> unknownConfiguration() {
        var unreadable = runtime.unreadable();
        if (unreadable != null) {
            return StackResolver.problem(
                    Reason.HOST_UNREADABLE, Remedy.edit(CONFIG_FIELD), """
                    The container runtime's configuration on %s cannot be read: %s. Correct that file, or name the \
                    right one in %s.""".formatted(where, unreadable, CONFIG_FIELD));
        }
        var message = """
                gpunode cannot tell which containerd the kubelet on %s uses, because %s. Set \
                spec.hostPaths.containerdSocket and containerdConfig to those of the kubelet's containerd.""";
        var explained = runtime.doubt().map(doubt -> message.formatted(where, doubt));
        return explained.map(text -> StatusReason.of(Reason.UNSUPPORTED_RUNTIME, text, Remedy.edit(CONFIG_FIELD)));
    }

    private Optional<StatusReason> missingHandler() {
        var cause = switch (runtime.kind()) {
            case DOCKER -> "nvidia is not Docker's default runtime";
            case CRIO -> "CRI-O has neither its runtime handler nvidia nor its hook";
            case CONTAINERD -> whyContainerdLacksHandler();
        };
        var problem = StatusReason.of(Reason.RUNTIME_NOT_CONFIGURED, """
                The container toolkit is installed on %s, but %s, so containers would get no GPU. %s\
                """.formatted(where, cause, handlerRemedy()));
        boolean plain = runtime.kind() == KubeletRuntime.Kind.CONTAINERD
                && runtime.containerd().distribution() == Distribution.PLAIN;
        return Optional.of(plain ? problem.with(Remedy.edit(CONFIG_FIELD)) : problem);
    }

    private String whyContainerdLacksHandler() {
        if (runtime.isUnknown()) {
            return "no configuration of a container runtime was found there, and it may have no handler nvidia";
        }
        return runtime.namesHandler() && !runtime.reportedHandlers().isEmpty()
                ? "the running containerd has not loaded its runtime handler nvidia"
                : "containerd does not get its runtime handler nvidia from %s or the files that it imports"
                        .formatted(runtime.containerd().mainFile());
    }

    private String handlerRemedy() {
        var orManaged = " Or remove the toolkit from the host, and gpunode runs one.";
        var distribution = runtime.containerd().distribution();
        return switch (runtime.kind()) {
            case DOCKER ->
                "Run nvidia-ctk runtime configure --runtime=docker --set-as-default there, and restart Docker.";
            case CRIO -> "Run nvidia-ctk runtime configure --runtime=crio there, and restart CRI-O." + orManaged;
            case CONTAINERD ->
                switch (distribution) {
                    case K3S, RKE2 ->
                        "Restart " + distribution.title()
                                + ", which adds the handler when it finds nvidia-container-runtime in its PATH."
                                + orManaged;
                    case K0S -> "Define the handler in a file directly in " + Containerd.K0S_DROP_INS + "." + orManaged;
                    case MICROK8S ->
                        "Define the handler in " + Containerd.MICROK8S_TEMPLATE + ", and restart MicroK8s." + orManaged;
                    case TALOS -> TALOS_REMEDY;
                    case PLAIN ->
                        "Run nvidia-ctk runtime configure --runtime=containerd there, and restart containerd."
                                + orManaged + " If containerd reads another file, name it in " + CONFIG_FIELD + ".";
                };
        };
    }

    private Optional<StatusReason> notConfigurable() {
        var containerd = runtime.containerd();
        if (runtime.kind() == KubeletRuntime.Kind.CRIO) {
            return Optional.empty();
        }
        if (runtime.kind() == KubeletRuntime.Kind.DOCKER) {
            return unsupported(
                    "the kubelet uses Docker. Use containerd or CRI-O, or install the container toolkit on the host.");
        }
        if (containerd.distribution() == Distribution.TALOS) {
            return unsupported("Talos keeps those files read-only. " + TALOS_REMEDY);
        }
        if (containerd.discardsEdits() && containerd.fixedTemplate()) {
            return unsupported("""
                    %s writes it from a template that leaves out the runtimes which it finds. Begin that template with \
                    {{ template "base" . }}, or define the handler nvidia in it.\
                    """.formatted(containerd.distribution().title()));
        }
        if (containerd.discardsEdits() && !software.hostPaths().toolkitRoot().equals(HostPaths.TOOLKIT_ROOT)) {
            var cause = """
                    %s rewrites it at each start, and finds a managed toolkit only under %s. Unset \
                    spec.hostPaths.toolkitRoot, or install the container toolkit on the host.\
                    """.formatted(containerd.distribution().title(), HostPaths.TOOLKIT_ROOT);
            return unsupported(cause, Remedy.edit("spec.hostPaths.toolkitRoot"));
        }
        return Optional.empty();
    }

    private Optional<StatusReason> unsupported(String causeAndRemedy, Remedy... remedies) {
        var problem = "A managed toolkit cannot change the container runtime's configuration on " + where;
        return Optional.of(
                StatusReason.of(Reason.UNSUPPORTED_RUNTIME, problem + ", because " + causeAndRemedy, remedies));
    }

    private Optional<StatusReason> cdiIgnored() {
        if (software.toolkit().cdi() != ToolkitSettings.Cdi.ENABLED) {
            return Optional.empty();
        }
        if (runtime.predatesCdi() || runtime.kind() == KubeletRuntime.Kind.DOCKER) {
            return noCdi(runtime.reported() + " does not support it", "Use CRI-O, or containerd 1.7 or later");
        }
        if (toolkit == Source.HOST && installed.cdiHook() == null) {
            return noCdi("the host has neither nvidia-ctk nor nvidia-cdi-hook", "Install the whole toolkit");
        }
        var effective = toolkit == Source.HOST ? Optional.of(runtime) : unchangedRuntime();
        return effective.filter(KubeletRuntime::ignoresCdi).isPresent()
                ? noCdi("containerd has it disabled", "Set enable_cdi = true for its CRI plugin and restart containerd")
                : Optional.empty();
    }

    private Optional<StatusReason> noCdi(String cause, String remedy) {
        return StackResolver.problem(
                Reason.CDI_UNAVAILABLE, Remedy.set("spec.toolkit.cdi", "Auto"), """
                The policy enables CDI, but on %s %s, so containers would get no GPU. %s, or set spec.toolkit.cdi: \
                Auto.""".formatted(where, cause, remedy));
    }
}
