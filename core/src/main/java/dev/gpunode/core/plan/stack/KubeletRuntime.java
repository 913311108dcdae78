package dev.gpunode.core.plan.stack;

import dev.gpunode.core.host.Containerd;
import dev.gpunode.core.host.ContainerdConfig;
import dev.gpunode.core.host.ContainerdVersion;
import dev.gpunode.core.host.RuntimeSettings;
import dev.gpunode.core.host.Runtimes;
import dev.gpunode.core.nvidia.Toolkit;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * How the kubelet's container runtime supports GPUs, according to its files and to what the Node reports.
 *
 * @param reported the runtime and its version, such as containerd://1.7.2, or empty if there is no Node
 * @param reportedHandlers the Node's status.runtimeHandlers, which is empty with containerd 1
 */
record KubeletRuntime(Runtimes runtimes, String reported, List<String> reportedHandlers) {
    enum Kind {
        CONTAINERD,
        CRIO,
        DOCKER
    }

    Kind kind() {

        if (reported.startsWith("cri-o") || (reported.isEmpty() && hasOnlyCrio())) {
            return Kind.CRIO;
        }
        return reported.startsWith("docker") ? Kind.DOCKER : Kind.CONTAINERD;
    }

    private boolean hasOnlyCrio() {
        return runtimes.crio().settings() != null
                && containerd().unreadable() == null
                && (config().files().isEmpty() || ofContainerd().isEmpty());
    }

    Containerd containerd() {
        return runtimes.containerd();
    }

    @Nullable
    String unreadable() {
        return kind() == Kind.CONTAINERD ? containerd().unreadable() : other().unreadable();
    }

    /** Why the containerd that was found may not be the kubelet's. */
    Optional<String> doubt() {
        if (kind() != Kind.CONTAINERD) {
            return Optional.empty();
        }
        return ofContainerd().isEmpty()
                ? Optional.of(containerd().mainFile() + " disables the CRI plugin, as Docker's packages do")
                : Optional.ofNullable(containerd().doubt());
    }

    /** True for a copy of a host that has none of the runtime's files. */
    boolean isUnknown() {
        boolean hasNoFiles = config().files().isEmpty() && containerd().unreadable() == null;
        return reported.isEmpty() && kind() == Kind.CONTAINERD && hasNoFiles;
    }

    /** Whether the RuntimeClass nvidia works with the host's own toolkit. */
    boolean hasHostHandler() {
        // Docker's CRI adapter may know no handlers, so there only the default runtime counts.
        return kind() != Kind.DOCKER
                && !isFromImage(Toolkit.HANDLER)
                && (reportedHandlers.isEmpty() ? namesHandler() : reportedHandlers.contains(Toolkit.HANDLER));
    }

    boolean namesHandler() {
        return settings().handlers().containsKey(Toolkit.HANDLER);
    }

    /** Whether the host's own toolkit gives GPUs to a pod that names no RuntimeClass. */
    boolean hasHostDefault() {
        var name = defaultHandler(settings());
        var hook = kind() == Kind.CRIO ? runtimes.crio().hook() : null;
        boolean loaded = reportedHandlers.isEmpty() || reportedHandlers.contains(name);
        return (hook != null && !Toolkit.isFromImage(hook)) || (defaultsToNvidia() && !isFromImage(name) && loaded);
    }

    boolean defaultsToNvidia() {
        return defaultsToNvidia(settings());
    }

    /** Whether the runtime is known to act on CDI devices as it is configured now. */
    boolean readsCdi() {
        return switch (kind()) {
            case CRIO -> true;
            case DOCKER -> false;
            case CONTAINERD -> unreadable() == null && readsCdi(release());
        };
    }

    /** Whether the runtime is known to ignore CDI devices. Without a Node, both this and {@link #readsCdi()} can be false. */
    boolean ignoresCdi() {
        return kind() == Kind.CONTAINERD ? releases().stream().noneMatch(this::readsCdi) : !readsCdi();
    }

    boolean predatesCdi() {
        return kind() == Kind.CONTAINERD && releases().stream().noneMatch(ContainerdVersion::supportsCdi);
    }

    /** The runtime as its main file alone configures it, which is what k3s and RKE2 restart with. */
    KubeletRuntime withoutImports() {
        var bare = containerd().withoutImports();
        return new KubeletRuntime(new Runtimes(bare, runtimes.crio(), runtimes.docker()), reported, reportedHandlers);
    }

    private boolean readsCdi(ContainerdVersion release) {
        return release.supportsCdi()
                && config().readBy(release).map(RuntimeSettings::cdi).orElse(release.enablesCdiByDefault());
    }

    private RuntimeSettings settings() {
        return (kind() == Kind.CONTAINERD ? ofContainerd() : Optional.ofNullable(other().settings()))
                .orElse(RuntimeSettings.NONE);
    }

    private Optional<RuntimeSettings> ofContainerd() {
        return config().readBy(release());
    }

    /** Where several releases are possible, a missing handler is certain only if none of them finds it. */
    private ContainerdVersion release() {
        var releases = releases();
        return releases.stream()
                .filter(release -> config().readBy(release)
                        .filter(found -> found.handlers().containsKey(Toolkit.HANDLER) || defaultsToNvidia(found))
                        .isPresent())
                .findFirst()
                .orElse(releases.get(0));
    }

    private List<ContainerdVersion> releases() {
        return ContainerdVersion.in(reported).map(List::of).orElseGet(config()::possibleReleases);
    }

    private ContainerdConfig config() {
        return containerd().config();
    }

    private Runtimes.Other other() {
        return kind() == Kind.CRIO ? runtimes.crio() : runtimes.docker();
    }

    private boolean isFromImage(String handler) {
        return Toolkit.isFromImage(settings().handlers().getOrDefault(handler, ""));
    }

    /** Some hosts give NVIDIA's runtime another name, or make it the program of runc. */
    private static boolean defaultsToNvidia(RuntimeSettings settings) {
        var name = defaultHandler(settings);
        var program = settings.handlers().get(name);
        return program != null && (name.equals(Toolkit.HANDLER) || Toolkit.isRuntime(program));
    }

    private static String defaultHandler(RuntimeSettings settings) {
        return Objects.requireNonNullElse(settings.defaultHandler(), "runc");
    }
}
