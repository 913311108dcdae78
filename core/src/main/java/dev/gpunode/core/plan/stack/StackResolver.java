package dev.gpunode.core.plan.stack;

import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.policy.DriverSettings;
import dev.gpunode.api.policy.OperandsSpec;
import dev.gpunode.api.policy.Source;
import dev.gpunode.core.host.DriverContainer.Running;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.nvidia.Toolkit;
import dev.gpunode.core.plan.state.LastAppliedState;
import dev.gpunode.core.plan.state.NodeClusterState;
import dev.gpunode.core.plan.state.UnmanagedGpus;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;

/**
 * Decides what each Auto in a policy means on one host, and finds what contradicts a source that the policy names.
 *
 * @param vgpus whether the driver is the vGPU manager
 */
public record StackResolver(
        String where,
        Host host,
        LastAppliedState past,
        Assignment assignment,
        NodeClusterState cluster,
        boolean vgpus) {
    private static final String CRIO_CONFIG = "/etc/crio/config.toml";
    private static final String TOOLKIT_SOURCE = "spec.toolkit.source";

    /** The answer does not change within one revision. Only a driver that is not running follows a new kernel or OS. */
    public ResolvedStack resolve() {
        return pinned().map(stack ->
                        host.container().running() == Running.OURS || stack.os() == null ? stack : withOs(stack))
                .orElseGet(this::detect);
    }

    public List<StatusReason> blockers(ResolvedStack stack) {
        var blockers = new ArrayList<StatusReason>();
        driverProblem(stack).ifPresent(blockers::add);
        if (!vgpus) {
            toolkitProblem(stack)
                    .or(() -> injection(stack.toolkit()).problem().filter(it -> blocks(it, stack)))
                    .ifPresent(blockers::add);
        }
        blockers.replaceAll(it -> new StatusReason(it.reason(), it.message() + " Nothing was changed.", it.remedies()));
        return blockers;
    }

    /** Whether the runtime is known to ignore CDI devices once the stack is in place. A toolkit that uses CDI enables it. */
    public boolean ignoresCdi(ResolvedStack stack) {
        var runtime = injection(stack.toolkit()).runtime();
        return runtime.predatesCdi() || (runtime.ignoresCdi() && !(stack.toolkit() == Source.MANAGED && stack.cdi()));
    }

    /** Returns what is wrong with the container runtime, if it does not block the node. */
    public List<StatusReason> warnings(ResolvedStack stack) {
        return injection(stack.toolkit()).problem().stream()
                .filter(problem -> !vgpus && toolkitProblem(stack).isEmpty() && !blocks(problem, stack))
                .toList();
    }

    /** A new answer could replace a driver or a toolkit, so the old answer stands after an edit that does not concern them. */
    private Optional<ResolvedStack> pinned() {
        return past.stack()
                .filter(stack -> past.isAt(assignment.revision())
                        || (past.hasSameDriverSettings(assignment, vgpus)
                                && (!UnmanagedGpus.needsNvidia(assignment) || hasPods(stack) || hasPods(detect()))));
    }

    private static boolean hasPods(ResolvedStack stack) {
        return stack.driver() == Source.MANAGED || stack.toolkit() == Source.MANAGED;
    }

    private ResolvedStack detect() {
        var installed = host.installed();
        var driver = driverSource();
        var toolkit = toolkitSource(driver);
        var injection = injection(toolkit);
        boolean crio = injection.runtime().kind() == KubeletRuntime.Kind.CRIO;
        var containerd = installed.runtimes().containerd();
        boolean editsContainerd = toolkit == Source.MANAGED && !crio;
        boolean namesCdiHook =
                toolkit == Source.HOST && injection.cdi() && !Toolkit.USUAL_CDI_HOOK.equals(installed.cdiHook());
        var subscriptionFiles = installed.support().subscriptionFiles();
        // On RHEL, CRI-O gives every container the subscription of the host by itself.
        boolean subscribes = driver == Source.MANAGED
                && !settings().precompiled()
                && !subscriptionFiles.isEmpty()
                && !(crio && String.valueOf(installed.os()).startsWith("rhel"));
        var hostRoot = Objects.toString(installed.driverRoot(), "/");
        var stack = new ResolvedStack(
                driver,
                driver == Source.HOST ? hostRoot : ResolvedStack.MANAGED_DRIVER_ROOT,
                toolkit,
                injection.cdi(),
                injection.runtimeClass(),
                crio ? ResolvedStack.CRIO : ResolvedStack.CONTAINERD,
                crio ? CRIO_CONFIG : containerd.editedFile(),
                containerd.socket(),
                null,
                null,
                injection.defaultRuntime() ? true : null,
                namesCdiHook ? installed.cdiHook() : null,
                editsContainerd ? containerd.dropIn().orElse(null) : null,
                editsContainerd ? containerd.source().orElse(null) : null,
                subscribes ? subscriptionFiles : null);
        return tag().namesOs() ? stack : withOs(stack);
    }

    private Source driverSource() {
        if (settings().source() != Source.AUTO) {
            return settings().source();
        }
        if (past.hasHostDriver(host)) {
            return Source.HOST;
        }
        return host.container().running() == Running.FOREIGN ? Source.EXTERNAL : Source.MANAGED;
    }

    /** A node with vGPUs runs no GPU container, so its container runtime is left to the host. */
    private Source toolkitSource(Source driver) {
        var requested = vgpus ? Source.HOST : software().toolkit().source();
        if (requested != Source.AUTO) {
            return requested;
        }
        if (host.installed().toolkit()) {
            return Source.HOST;
        }
        return driver == Source.EXTERNAL ? Source.EXTERNAL : Source.MANAGED;
    }

    private ResolvedStack withOs(ResolvedStack stack) {
        var kernel = settings().precompiled() ? host.installed().kernel() : null;
        return stack.driver() == Source.MANAGED ? stack.on(host.installed().os(), kernel) : stack;
    }

    /** A node keeps the revision that it has reached. A copy of a host may simply lack the files of the runtime. */
    private boolean blocks(StatusReason problem, ResolvedStack stack) {
        return pinned().isEmpty()
                && !(problem.reason() == Reason.RUNTIME_NOT_CONFIGURED
                        && injection(stack.toolkit()).runtime().isUnknown());
    }

    private Optional<StatusReason> driverProblem(ResolvedStack stack) {
        if (stack.driver() == Source.EXTERNAL) {
            return Optional.empty();
        }
        boolean hasVgpuManager =
                host.installed().vgpuManager() || host.modules().containsKey(Nvidia.VGPU_MODULE);
        if (vgpus && !hasVgpuManager && past.hasHostDriver(host)) {
            return problem(Reason.HOST_DRIVER_PRESENT, Remedy.edit(field() + ".image"), """
                    Workload Vgpu needs NVIDIA's vGPU manager, but %s has the driver for containers installed on the \
                    host. Replace it with the vGPU manager, or remove it and set %s.image and version.\
                    """.formatted(where, field()));
        }
        return stack.driver() == Source.HOST ? hostDriverProblem() : managedDriverProblem(stack);
    }

    private Optional<StatusReason> hostDriverProblem() {
        if (!past.hasHostDriver(host)) {
            return problem(Reason.HOST_DRIVER_MISSING, Remedy.edit(field() + ".source"), """
                    The policy uses the host's %s, but %s has none installed. Install it, give its location in \
                    spec.hostPaths.driverRoot, or set %s.source: Managed with a version.\
                    """.formatted(
                            vgpus ? "vGPU manager" : "driver", where, field()));
        }
        var support = host.installed().support();
        if (support.moduleMissing() && host.loadedDriver(Nvidia.DRIVER).isEmpty()) {
            return Optional.of(StatusReason.of(Reason.DRIVER_MODULE_MISSING, """
                    The NVIDIA driver is installed on %s, but it has no kernel module for the running kernel %s. \
                    Install the module or the headers for that kernel, for example with dkms autoinstall, or boot the \
                    kernel that the module was built for.""".formatted(
                            where, host.installed().kernel())));
        }
        var loaded = host.driverVersion();
        var libraries = support.libraryVersions();
        if (loaded == null || libraries.isEmpty() || libraries.contains(loaded)) {
            return Optional.empty();
        }
        return Optional.of(
                StatusReason.of(Reason.DRIVER_VERSION_MISMATCH, """
                NVIDIA's kernel module %s is loaded on %s, but the installed libraries are version %s, so no new \
                container can use a GPU. Reboot the node to load the module that belongs to those libraries.\
                """.formatted(loaded, where, libraries.get(0))));
    }

    private Optional<StatusReason> managedDriverProblem(ResolvedStack stack) {
        if (past.hasHostDriver(host)) {
            var driver = ("NVIDIA driver " + Objects.toString(host.driverVersion(), "")).strip();
            return problem(Reason.HOST_DRIVER_PRESENT, Remedy.set(field() + ".source", "Host"), """
                    The policy asks gpunode to run the driver, but %s has %s installed on the host. Set %s.source: \
                    Host to use that one, or remove it from the host.""".formatted(
                            where, driver, field()));
        }
        if (host.container().running() == Running.FOREIGN) {
            return problem(Reason.CONFLICTING_MANAGER, Remedy.set(field() + ".source", "External"), """
                    Another operator's driver container runs on %s. Remove that pod from the node, or set %s.source: \
                    External.""".formatted(
                            where, field()));
        }
        var version = settings().version();
        if (vgpus && (version == null || settings().image().isEmpty())) {
            return problem(
                    Reason.DRIVER_VERSION_REQUIRED, Remedy.edit(field() + ".image"), """
                    Workload Vgpu needs NVIDIA's vGPU manager, and %s has none. Set %s.image and version to an image \
                    that you built, or install one on the host.""".formatted(where, field()));
        }
        if (version == null) {
            return problem(Reason.DRIVER_VERSION_REQUIRED, Remedy.edit(field() + ".version"), """
                    Workload Container needs an NVIDIA driver, and %s has none. Set spec.driver.version for gpunode to \
                    run one, or install one on the host.""".formatted(where));
        }
        if (stack.os() == null && !tag().namesOs() && !version.startsWith("sha256:")) {
            return problem(Reason.HOST_UNREADABLE, Remedy.edit(field() + ".version"), """
                    /etc/os-release on %s has no ID and VERSION_ID, so no driver image can be chosen. Give %s.version \
                    as a digest.""".formatted(where, field()));
        }
        return tag().problem().filter(problem -> pinned().isEmpty());
    }

    private Optional<StatusReason> toolkitProblem(ResolvedStack stack) {
        var installed = host.installed();
        // A node that has reached its revision with only nvidia-ctk keeps that revision.
        if (stack.toolkit() == Source.HOST
                && !installed.toolkit()
                && (installed.cdiHook() == null || pinned().isEmpty())) {
            return problem(Reason.HOST_TOOLKIT_MISSING, Remedy.set(TOOLKIT_SOURCE, "Managed"), """
                    The policy uses the host's container toolkit, but %s has no nvidia-container-runtime. Install the \
                    toolkit, or set spec.toolkit.source: Managed.""".formatted(where));
        }
        if (stack.toolkit() == Source.MANAGED && installed.toolkit()) {
            return problem(Reason.HOST_TOOLKIT_PRESENT, Remedy.set(TOOLKIT_SOURCE, "Host"), """
                    The policy asks gpunode to run the container toolkit, which would overwrite the runtime settings \
                    of the one that %s has installed. Set spec.toolkit.source: Host, or remove it from the host.\
                    """.formatted(where));
        }
        return Optional.empty();
    }

    static Optional<StatusReason> problem(Reason reason, Remedy remedy, String message) {
        return Optional.of(StatusReason.of(reason, message, remedy));
    }

    private DeviceInjection injection(Source toolkit) {
        var runtime = new KubeletRuntime(host.installed().runtimes(), cluster.runtime(), cluster.runtimeHandlers());
        return new DeviceInjection(where, host.installed(), runtime, software(), toolkit);
    }

    private DriverTag tag() {
        return new DriverTag(where, host.installed(), settings(), field());
    }

    private String field() {
        return vgpus ? "spec.vgpuManager" : "spec.driver";
    }

    private DriverSettings settings() {
        return software().driverFor(vgpus);
    }

    private OperandsSpec software() {
        return assignment.software();
    }
}
