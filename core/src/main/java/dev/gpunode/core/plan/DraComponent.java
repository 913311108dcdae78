package dev.gpunode.core.plan;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.cluster.DraPool;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.host.Vfio;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.nvidia.Patterns;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.step.GpuDisruption;
import dev.gpunode.core.plan.step.GpuDisruption.Impact;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Checks that a node can use DRA, and that the DRA driver has published every device. {@link OperandComponent} starts and stops it. */
final class DraComponent implements Component {
    private static final int OLDEST_DRIVER = 580;
    private static final Pattern BRANCH = Pattern.compile("^([0-9]{3,4})([.-]|$)");
    private static final Pattern LEADING_ZEROS = Pattern.compile("\\.0+(?=[0-9])");
    private static final Remedy USE_PLUGIN = Remedy.set("spec.allocation", "DevicePlugin");

    /**
     * A node that has reached the revision is not checked again, because it must be able to reapply it after a reboot.
     */
    @Override
    public List<StatusReason> preflight(Preflight preflight) {
        var target = preflight.target();
        var stack = target.stack();
        if (!target.usesDra()
                || stack == null
                || target.reapplies(preflight.past().applied())) {
            return List.of();
        }
        return Stream.of(
                        missingApi(preflight.cluster().dra(), preflight.where()),
                        oldDriver(preflight, stack),
                        missingCdi(preflight, stack),
                        otherProvider(preflight))
                .flatMap(Optional::stream)
                .toList();
    }

    @Override
    public Optional<StatusReason> unavailableReason(NodeReadiness node, Map<String, Long> advertised) {
        return shortfall(node);
    }

    /** Says that the DRA driver is not running, or that its pool is not the one that the host calls for. */
    static Optional<StatusReason> shortfall(NodeReadiness node) {
        if (node.enabled(OperandKind.DRA_DRIVER).isEmpty()) {
            return Optional.empty();
        }
        var pool = node.cluster().dra();
        var message = "The DRA driver on %s %s. If this continues, read the log of its pod.";
        return node.notReady(OperandKind.DRA_DRIVER)
                .or(() -> missingApi(pool, node.where()))
                .or(() -> poolProblem(pool, node)
                        .map(problem ->
                                StatusReason.of(Reason.NOT_ADVERTISED, message.formatted(node.where(), problem))));
    }

    /**
     * The device plugin and the DRA driver do not see what the other has allocated. So no pod may keep a GPU when one
     * replaces the other.
     */
    static GpuDisruption ofRetiring(List<OperandKind> kinds, TransitionPlan plan) {
        boolean toDra = plan.goal().operand(OperandKind.DRA_DRIVER).isPresent();
        if (!kinds.contains(toDra ? OperandKind.DEVICE_PLUGIN : OperandKind.DRA_DRIVER)) {
            return GpuDisruption.NONE;
        }
        // A pod keeps its claim while its GPU has no driver, as after a reboot, and cannot terminate without the DRA
        // driver.
        var claimable = plan.host().select(f -> !toDra && f.isGpu() && !Vfio.isDriver(f.driver()));
        return allGpus(plan).and(GpuDisruption.of(Impact.DRAINED, claimable));
    }

    /**
     * Pods may still hold GPUs from a device plugin or a DRA driver that is gone already, as when an admin has disabled
     * it.
     */
    static GpuDisruption ofDeploying(List<Operand> operands, TransitionPlan plan) {
        var workloads = plan.cluster().pods().stream().filter(pod -> !pod.pausable());
        if (Operand.find(operands, OperandKind.DRA_DRIVER).isPresent()) {
            return workloads.anyMatch(pod -> hasGpuFromPlugin(pod, plan)) ? allGpus(plan) : GpuDisruption.NONE;
        }
        boolean startsPlugin = Operand.find(operands, OperandKind.DEVICE_PLUGIN).isPresent();
        boolean overlaps = startsPlugin
                && workloads.anyMatch(pod -> !pod.requests().claimedDevices().isEmpty());
        return overlaps ? allGpus(plan) : GpuDisruption.NONE;
    }

    private static boolean hasGpuFromPlugin(PodView pod, TransitionPlan plan) {
        var devices = plan.usage().allocations().getOrDefault(pod.kubeletUid(), Set.of());
        return devices.stream().anyMatch(device -> Nvidia.isContainerResource(device.resource()));
    }

    private static GpuDisruption allGpus(TransitionPlan plan) {
        return plan.driverWide(Impact.INTERRUPTED);
    }

    /** The slices of an earlier pod stay for a while. They do not count if they describe another driver or other MIG instances. */
    private static Optional<String> poolProblem(DraPool pool, NodeReadiness node) {
        if (!(pool instanceof DraPool.Published published) || !published.complete()) {
            return Optional.of("has published no complete pool of ResourceSlices");
        }
        var host = node.host();
        var onNvidia = host.gpusOnNvidia();
        for (var device : published.devices()) {
            var gpu = onNvidia.stream().filter(device::isOn).findFirst();
            if (gpu.isEmpty()
                    || !isCurrent(device, host.migOf(gpu.get()))
                    || !isSameVersion(device.driverVersion(), host.driverVersion())) {
                return Optional.of("still publishes device " + device.name() + " as it was before the host changed");
            }
        }
        var gpus = node.gpus(Workload.CONTAINER);
        long actual = gpus.stream()
                .mapToLong(gpu -> Math.min(
                        host.migOf(gpu).containerDevices(),
                        published.devices().stream()
                                .filter(device -> device.isOn(gpu))
                                .count()))
                .sum();
        long expected = DevicePluginComponent.containerDevices(node);
        return actual < expected
                ? Optional.of(
                        "publishes " + actual + " of the " + Messages.count(expected, "device") + " that it should")
                : Optional.empty();
    }

    private static boolean isCurrent(DraPool.Device device, Mig mig) {
        if (!(mig instanceof Mig.Capable capable)) {
            return !device.mig() || !(mig instanceof Mig.Incapable);
        }
        return device.mig() == capable.enabled()
                && (!device.mig()
                        || capable.devices().isEmpty()
                        || capable.devices().contains(device.uuid()));
    }

    /** The attribute is a semantic version, which has three parts and no leading zeros. */
    private static boolean isSameVersion(String published, @Nullable String loaded) {
        var plain = loaded == null ? published : LEADING_ZEROS.matcher(loaded).replaceAll(".");
        return published.isEmpty() || published.equals(plain) || published.equals(plain + ".0");
    }

    private static Optional<StatusReason> missingApi(DraPool pool, String where) {
        if (pool instanceof DraPool.Unreadable unreadable) {
            var message =
                    "The agent on %s cannot read ResourceSlices: %s. It keeps trying. If this continues, check the ClusterRole gpunode-agent.";
            return Optional.of(StatusReason.of(Reason.DRA_UNAVAILABLE, message.formatted(where, unreadable.problem())));
        }
        var message =
                "The cluster does not serve the DRA API resource.k8s.io/v1, so %s cannot use DRA. Upgrade to Kubernetes 1.34 or later, or set spec.allocation: DevicePlugin.";
        return pool instanceof DraPool.NoApi
                ? Optional.of(StatusReason.of(Reason.DRA_UNAVAILABLE, message.formatted(where), USE_PLUGIN))
                : Optional.empty();
    }

    /** The version of an image that is named by its digest is unknown, and so is that of a host driver that is not loaded. */
    private static Optional<StatusReason> oldDriver(Preflight preflight, ResolvedStack stack) {
        boolean managed = stack.driver() == Source.MANAGED;
        var version = Optional.ofNullable(
                managed
                        ? preflight.policy().software().driver().version()
                        : preflight.host().driverVersion());
        var message =
                "The DRA driver needs NVIDIA driver %d or later, and %s %s %s. Nothing was changed. %s, or set spec.allocation: DevicePlugin.";
        return version.filter(text -> Patterns.firstGroup(BRANCH, text)
                        .filter(branch -> Integer.parseInt(branch) < OLDEST_DRIVER)
                        .isPresent())
                .map(old -> message.formatted(
                        OLDEST_DRIVER,
                        preflight.where(),
                        managed ? "would get" : "has",
                        old,
                        managed ? "Increase spec.driver.version" : "Upgrade that driver"))
                .map(text -> StatusReason.of(
                        Reason.DRIVER_TOO_OLD, text, managed ? Remedy.edit("spec.driver.version") : USE_PLUGIN));
    }

    private static Optional<StatusReason> missingCdi(Preflight preflight, ResolvedStack stack) {
        var message =
                "The container runtime on %s does not read CDI specs, so a pod with a ResourceClaim would get no GPU. Nothing was changed. Use CRI-O, containerd 2, or containerd 1.7 with enable_cdi = true. A managed toolkit enables CDI unless spec.toolkit.cdi is Disabled.";
        return preflight.resolver().ignoresCdi(stack)
                ? Optional.of(StatusReason.of(Reason.CDI_UNAVAILABLE, message.formatted(preflight.where()), USE_PLUGIN))
                : Optional.empty();
    }

    /** gpunode can stop only its own device plugin for good. Another operator's would come back when the pause ends. */
    private static Optional<StatusReason> otherProvider(Preflight preflight) {
        var cluster = preflight.cluster();
        var labels = Set.of(OperandKind.DEVICE_PLUGIN.deployLabel(), OperandKind.DRA_DRIVER.deployLabel());
        var pod = cluster.pods().stream()
                .filter(it -> it.operand() == null && !Collections.disjoint(it.gates(), labels))
                .findFirst();
        var own = Operand.allOf(preflight.past().applied()).stream()
                .map(Operand::kind)
                .toList();
        boolean advertises = !own.contains(OperandKind.DEVICE_PLUGIN)
                && cluster.podsOf(OperandKind.DEVICE_PLUGIN).isEmpty()
                && !own.contains(OperandKind.DRA_DRIVER)
                && cluster.advertised().keySet().stream().anyMatch(Nvidia::isContainerResource);
        var other = pod.map(it -> "Pod " + it)
                .or(() -> advertises ? Optional.of("Another device plugin") : Optional.empty());
        var message =
                "%s also offers the GPUs of %s, so two pods could get the same GPU. Nothing was changed. Remove it from the node first.";
        return other.map(
                name -> StatusReason.of(Reason.CONFLICTING_MANAGER, message.formatted(name, preflight.where())));
    }
}
