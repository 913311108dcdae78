package dev.gpunode.core.plan;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.policy.DriverSettings;
import dev.gpunode.api.policy.OperandsSpec;
import dev.gpunode.api.policy.Source;
import dev.gpunode.core.host.Containerd;
import dev.gpunode.core.host.DriverContainer;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.nvidia.Toolkit;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;

/** Says what each Auto in a policy means on one host, and what contradicts a source that the policy names. */
record StackResolver(
        String where,
        Host host,
        LastAppliedState past,
        Assignment assignment,
        NodeClusterState cluster,
        boolean vgpus) {
    private static final String CRIO_CONFIG = "/etc/crio/config.toml";

    /** Within one revision the answer is pinned. Only a driver that is not running follows a new kernel or OS. */
    ResolvedStack resolve() {
        var pinned = pinned().orElse(null);
        if (pinned != null) {
            return host.container().running() == DriverContainer.Running.OURS || pinned.os() == null
                    ? pinned
                    : withOs(pinned);
        }
        return found();
    }

    private ResolvedStack found() {
        var installed = host.installed();
        var driver =
                settings().source() == Source.AUTO ? foundDriver() : settings().source();
        // A node with vGPUs runs no GPU container, so its runtime is left to the host.
        var asked = vgpus ? Source.HOST : software().toolkit().source();
        var toolkit = asked == Source.AUTO ? foundToolkit(driver) : asked;
        var injection = injection(toolkit);
        boolean crio = injection.runtime().kind() == KubeletRuntime.Kind.CRIO;
        var containerd = installed.runtimes().containerd();
        var configured = Optional.of(containerd).filter(same -> toolkit == Source.MANAGED && !crio);
        var subscriptionFiles = installed.support().subscriptionFiles();
        // CRI-O on RHEL gives every container the host's subscription by itself.
        boolean subscribes = driver == Source.MANAGED
                && !settings().precompiled()
                && !subscriptionFiles.isEmpty()
                && !(crio && String.valueOf(installed.os()).startsWith("rhel"));
        var stack = new ResolvedStack(
                driver,
                driver == Source.HOST
                        ? Objects.requireNonNullElse(installed.driverRoot(), "/")
                        : ResolvedStack.MANAGED_DRIVER_ROOT,
                toolkit,
                injection.cdi(),
                injection.runtimeClass(),
                crio ? ResolvedStack.CRIO : ResolvedStack.CONTAINERD,
                crio ? CRIO_CONFIG : containerd.editedFile(),
                containerd.socket(),
                null,
                null,
                injection.defaultRuntime() ? true : null,
                toolkit == Source.HOST && injection.cdi() && !Toolkit.USUAL_CDI_HOOK.equals(installed.cdiHook())
                        ? installed.cdiHook()
                        : null,
                configured.flatMap(Containerd::dropIn).orElse(null),
                configured.flatMap(Containerd::source).orElse(null),
                subscribes ? subscriptionFiles : null);
        return tag().isWhole() ? stack : withOs(stack);
    }

    List<StatusReason> blockers(ResolvedStack stack) {
        var toolkit = toolkitBlocker(stack)
                .or(() -> injectionObstacle(stack)
                        .filter(found -> blocks(found, stack))
                        .map(found -> StatusReason.of(found.reason(), found.message() + " Nothing was changed.")));
        return Stream.of(
                        driverBlocker(stack)
                                .or(() -> stack.driver() == Source.HOST ? brokenHostDriver() : Optional.empty()),
                        toolkit.filter(blocker -> !vgpus))
                .flatMap(Optional::stream)
                .toList();
    }

    /** What is wrong with the container runtime, where it does not block the node. */
    Optional<StatusReason> warning(ResolvedStack stack) {
        return injectionObstacle(stack)
                .filter(found -> !vgpus && toolkitBlocker(stack).isEmpty() && !blocks(found, stack));
    }

    /** A node keeps the revision that it has reached, and a copy of a host may merely lack the runtime's files. */
    private boolean blocks(StatusReason obstacle, ResolvedStack stack) {
        return pinned().isEmpty()
                && !(obstacle.reason() == Reason.RUNTIME_NOT_CONFIGURED
                        && injection(stack.toolkit()).runtime().isUnknown());
    }

    private Optional<StatusReason> injectionObstacle(ResolvedStack stack) {
        return injection(stack.toolkit()).obstacle();
    }

    private DeviceInjection injection(Source toolkit) {
        var runtime = new KubeletRuntime(host.installed().runtimes(), cluster.runtime(), cluster.runtimeHandlers());
        return new DeviceInjection(where, host.installed(), runtime, software(), toolkit);
    }

    /** A new answer could replace a driver or a toolkit, so an edit that does not concern them leaves the old one standing. */
    private Optional<ResolvedStack> pinned() {
        return past.stack()
                .filter(stack -> past.isAt(assignment.revision())
                        || (past.asksTheSameOfDriver(assignment, vgpus)
                                && (servesOnlyKeptGpus() || hasPods(stack) || hasPods(found()))));
    }

    private boolean servesOnlyKeptGpus() {
        return assignment.target().uses().stream()
                .noneMatch(use -> use.workload().needsNvidia());
    }

    private static boolean hasPods(ResolvedStack stack) {
        return stack.driver() == Source.MANAGED || stack.toolkit() == Source.MANAGED;
    }

    private Optional<StatusReason> brokenHostDriver() {
        var support = host.installed().support();
        var loaded = host.driverVersion();
        if (support.moduleMissing() && host.loadedDriver(Nvidia.DRIVER).isEmpty()) {
            return blocker(
                    Reason.DRIVER_MODULE_MISSING,
                    "The NVIDIA driver is installed on %s, but it has no kernel module for the running kernel "
                            + host.installed().kernel() + ".",
                    "Install the module or the headers for that kernel, for example with dkms autoinstall, or boot the kernel that the module was built for.");
        }
        if (loaded == null
                || support.libraryVersions().isEmpty()
                || support.libraryVersions().contains(loaded)) {
            return Optional.empty();
        }
        return blocker(
                Reason.DRIVER_VERSION_MISMATCH,
                "NVIDIA's kernel module " + loaded + " is loaded on %s, but the installed libraries are version "
                        + support.libraryVersions().get(0) + ", so no new container can use a GPU.",
                "Reboot the node to load the module that belongs to those libraries.");
    }

    private Optional<StatusReason> driverBlocker(ResolvedStack stack) {
        if (stack.driver() == Source.HOST && !hasHostDriver()) {
            return blocker(
                    Reason.HOST_DRIVER_MISSING,
                    "The " + (vgpus ? "vGPU manager" : "driver")
                            + " is to come from the host, but %s has none installed.",
                    "Install it, say where it is in spec.hostPaths.driverRoot, or set %f.source: Managed with a version.");
        }
        if (vgpus
                && hasHostDriver()
                && stack.driver() != Source.EXTERNAL
                && !host.installed().vgpuManager()
                && !host.modules().containsKey(Nvidia.VGPU_MODULE)) {
            return blocker(
                    Reason.HOST_DRIVER_PRESENT,
                    "Workload Vgpu needs NVIDIA's vGPU manager, but %s has the driver for containers installed on the host.",
                    "Replace it with the vGPU manager, or remove it and set %f.image and version.");
        }
        if (stack.driver() != Source.MANAGED) {
            return Optional.empty();
        }
        if (hasHostDriver()) {
            var version = Optional.ofNullable(host.driverVersion())
                    .map(text -> " " + text)
                    .orElse("");
            return blocker(
                    Reason.HOST_DRIVER_PRESENT,
                    "gpunode is to run the driver, but %s has NVIDIA driver" + version + " installed on the host.",
                    "Set %f.source: Host to use that one, or remove it from the host.");
        }
        if (host.container().running() == DriverContainer.Running.FOREIGN) {
            return blocker(
                    Reason.CONFLICTING_MANAGER,
                    "Another operator's driver container runs on %s.",
                    "Take that pod off the node, or set %f.source: External.");
        }
        if (vgpus && (settings().version() == null || settings().image().isEmpty())) {
            return blocker(
                    Reason.DRIVER_VERSION_REQUIRED,
                    "Workload Vgpu needs NVIDIA's vGPU manager, and %s has none.",
                    "Set %f.image and version to an image that you built, or install one on the host.");
        }
        if (settings().version() == null) {
            return blocker(
                    Reason.DRIVER_VERSION_REQUIRED,
                    "Workload Container needs an NVIDIA driver, and %s has none.",
                    "Set spec.driver.version for gpunode to run one, or install one on the host.");
        }
        return stack.os() != null || tag().isWhole() || settings().version().startsWith("sha256:")
                ? tag().blocker().filter(found -> pinned().isEmpty())
                : blocker(
                        Reason.HOST_UNREADABLE,
                        "/etc/os-release on %s has no ID and VERSION_ID, so no driver image can be chosen.",
                        "Give %f.version as a digest.");
    }

    private Optional<StatusReason> toolkitBlocker(ResolvedStack stack) {
        // A node that has reached its revision with nvidia-ctk alone keeps it.
        boolean kept = pinned().isPresent() && host.installed().cdiHook() != null;
        if (stack.toolkit() == Source.HOST && !host.installed().toolkit() && !kept) {
            return blocker(
                    Reason.HOST_TOOLKIT_MISSING,
                    "The container toolkit is to come from the host, but %s has no nvidia-container-runtime.",
                    "Install the toolkit, or set spec.toolkit.source: Managed.");
        }
        return stack.toolkit() == Source.MANAGED && host.installed().toolkit()
                ? blocker(
                        Reason.HOST_TOOLKIT_PRESENT,
                        "gpunode is to run the container toolkit, which would overwrite the runtime settings of the one that %s has installed.",
                        "Set spec.toolkit.source: Host, or remove it from the host.")
                : Optional.empty();
    }

    private DriverTag tag() {
        return new DriverTag(where, host.installed(), settings(), field());
    }

    private String field() {
        return vgpus ? "spec.vgpuManager" : "spec.driver";
    }

    private Source foundDriver() {
        if (hasHostDriver()) {
            return Source.HOST;
        }
        return host.container().running() == DriverContainer.Running.FOREIGN ? Source.EXTERNAL : Source.MANAGED;
    }

    private Source foundToolkit(Source driver) {
        if (host.installed().toolkit()) {
            return Source.HOST;
        }
        return driver == Source.EXTERNAL ? Source.EXTERNAL : Source.MANAGED;
    }

    private boolean hasHostDriver() {
        return past.hasHostDriver(host);
    }

    private ResolvedStack withOs(ResolvedStack stack) {
        var installed = host.installed();
        return stack.driver() != Source.MANAGED
                ? stack
                : stack.on(installed.os(), settings().precompiled() ? installed.kernel() : null);
    }

    private Optional<StatusReason> blocker(Reason reason, String cause, String remedy) {
        return Optional.of(StatusReason.of(
                reason, cause.replace("%s", where) + " Nothing was changed. " + remedy.replace("%f", field())));
    }

    private DriverSettings settings() {
        return software().driverFor(vgpus);
    }

    private OperandsSpec software() {
        return assignment.target().software();
    }
}
