package dev.gpunode.core.plan;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.policy.HostPaths;
import dev.gpunode.api.policy.OperandsSpec;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.ToolkitSettings;
import dev.gpunode.core.host.Containerd;
import dev.gpunode.core.host.Installed;
import java.util.Optional;

/**
 * Chooses how GPUs get into containers on one host, or says why they cannot.
 *
 * @param toolkit who provides the container toolkit there
 */
record DeviceInjection(
        String where, Installed installed, KubeletRuntime runtime, OperandsSpec software, Source toolkit) {
    private static final String NAME_THE_PATHS =
            "Set spec.hostPaths.containerdSocket and containerdConfig to those of the kubelet's containerd.";

    boolean cdi() {
        return switch (software.toolkit().cdi()) {
            case ENABLED -> true;
            case DISABLED -> false;
            case AUTO -> {
                if (toolkit == Source.HOST) {
                    yield installed.cdiSpecs() && installed.cdiHook() != null && runtime.readsCdi();
                }
                yield fixed().map(KubeletRuntime::readsCdi).orElse(!runtime.predatesCdi());
            }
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
                : fixed().map(KubeletRuntime::defaultsToNvidia).orElse(!cdi());
    }

    /** What will keep containers from their GPUs, with the remedy. */
    Optional<StatusReason> obstacle() {
        var found = switch (toolkit) {
            case HOST -> runtimeClass() || defaultRuntime() ? Optional.<StatusReason>empty() : Optional.of(noHandler());
            case MANAGED -> unreadableOrDoubtful().or(this::notConfigurable);
            default -> Optional.<StatusReason>empty();
        };
        return found.or(this::cdiIgnored);
    }

    /** The runtime, if no toolkit of ours will change its settings. */
    private Optional<KubeletRuntime> fixed() {
        if (runtime.kind() != KubeletRuntime.Kind.CONTAINERD) {
            return Optional.empty();
        }
        if (runtime.containerd().discardsEdits()) {
            return Optional.of(runtime.withoutImports());
        }
        return Optional.of(runtime).filter(same -> toolkit == Source.EXTERNAL && runtime.namesHandler());
    }

    private StatusReason noHandler() {
        return unreadableOrDoubtful().orElseGet(() -> {
            var cause = "The container toolkit is installed on " + where + ", but " + missingHandler()
                    + ", so containers would get no GPU. ";
            return StatusReason.of(Reason.RUNTIME_NOT_CONFIGURED, cause + handlerRemedy());
        });
    }

    private String missingHandler() {
        if (runtime.isUnknown()) {
            return "no configuration of a container runtime was found there, and it may have no handler nvidia";
        }
        return switch (runtime.kind()) {
            case DOCKER -> "nvidia is not Docker's default runtime";
            case CRIO -> "CRI-O has neither its runtime handler nvidia nor its hook";
            case CONTAINERD ->
                runtime.namesHandler() && !runtime.reportedHandlers().isEmpty()
                        ? "the running containerd has not loaded its runtime handler nvidia"
                        : "containerd does not get its runtime handler nvidia from "
                                + runtime.containerd().mainFile() + " or the files that it imports";
        };
    }

    private String handlerRemedy() {
        var managed = " Or remove the toolkit from the host, and gpunode runs one.";
        if (runtime.kind() == KubeletRuntime.Kind.DOCKER) {
            return "Run nvidia-ctk runtime configure --runtime=docker --set-as-default there, and restart Docker.";
        }
        if (runtime.kind() == KubeletRuntime.Kind.CRIO) {
            return "Run nvidia-ctk runtime configure --runtime=crio there, and restart CRI-O." + managed;
        }
        var distribution = runtime.containerd().distribution();
        return switch (distribution) {
            case K3S, RKE2 ->
                "Restart " + distribution.title()
                        + ", which adds the handler when it finds nvidia-container-runtime in its PATH." + managed;
            case K0S -> "Define the handler in a file directly in " + Containerd.K0S_DROP_INS + "." + managed;
            case MICROK8S ->
                "Define the handler in " + Containerd.MICROK8S_TEMPLATE + ", and restart MicroK8s." + managed;
            case TALOS -> "Install the system extension nvidia-container-toolkit.";
            case PLAIN ->
                "Run nvidia-ctk runtime configure --runtime=containerd there, and restart containerd." + managed
                        + " If containerd reads another file, name it in spec.hostPaths.containerdConfig.";
        };
    }

    private Optional<StatusReason> unreadableOrDoubtful() {
        return runtime.unreadable()
                .map(problem -> StatusReason.of(
                        Reason.HOST_UNREADABLE,
                        "The container runtime's configuration on " + where + " cannot be read: " + problem
                                + ". Correct that file, or name the right one in spec.hostPaths.containerdConfig."))
                .or(() -> runtime.doubt()
                        .map(doubt -> StatusReason.of(
                                Reason.UNSUPPORTED_RUNTIME,
                                "gpunode cannot tell which containerd the kubelet on " + where + " uses, because "
                                        + doubt + ". " + NAME_THE_PATHS)));
    }

    private Optional<StatusReason> notConfigurable() {
        var containerd = runtime.containerd();
        var title = containerd.distribution().title();
        var onHost = "install the container toolkit on the host.";
        if (runtime.kind() == KubeletRuntime.Kind.DOCKER) {
            return unsupported("the kubelet uses Docker", "Use containerd or CRI-O, or " + onHost);
        }
        if (runtime.kind() == KubeletRuntime.Kind.CRIO) {
            return Optional.empty();
        }
        if (containerd.distribution() == Containerd.Distribution.TALOS) {
            return unsupported(
                    "Talos keeps those files read-only", "Install the system extension nvidia-container-toolkit.");
        }
        if (containerd.discardsEdits() && containerd.fixedTemplate()) {
            return unsupported(
                    title + " writes it from a template that leaves out the runtimes which " + title + " finds",
                    "Begin that template with {{ template \"base\" . }}, or define the handler nvidia in it.");
        }
        if (containerd.discardsEdits() && !software.hostPaths().toolkitRoot().equals(HostPaths.TOOLKIT_ROOT)) {
            return unsupported(
                    title + " writes it anew at each start, and finds a managed toolkit only under "
                            + HostPaths.TOOLKIT_ROOT,
                    "Unset spec.hostPaths.toolkitRoot, or " + onHost);
        }
        return Optional.empty();
    }

    private Optional<StatusReason> unsupported(String cause, String remedy) {
        return Optional.of(StatusReason.of(
                Reason.UNSUPPORTED_RUNTIME,
                "A managed toolkit cannot change the container runtime's configuration on " + where + ", because "
                        + cause + ". " + remedy));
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
        return (toolkit == Source.HOST ? Optional.of(runtime) : fixed())
                .filter(KubeletRuntime::ignoresCdi)
                .flatMap(same -> noCdi(
                        "containerd has it switched off",
                        "Set enable_cdi = true for its CRI plugin and restart containerd"));
    }

    private Optional<StatusReason> noCdi(String cause, String remedy) {
        return Optional.of(StatusReason.of(
                Reason.CDI_UNAVAILABLE,
                "The policy enables CDI, but on " + where + " " + cause + ", so containers would get no GPU. " + remedy
                        + ", or set spec.toolkit.cdi: Auto."));
    }
}
