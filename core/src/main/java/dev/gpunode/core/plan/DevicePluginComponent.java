package dev.gpunode.core.plan;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.cluster.ResourceNames;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.operand.SharingConfig;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;

/** Checks that the device plugins advertise every device of the host. {@link OperandComponent} starts and stops them. */
final class DevicePluginComponent implements Component {
    @Override
    public Optional<StatusReason> unavailableReason(NodeReadiness node, Map<String, Long> advertised) {
        return emptyMigGpus(node)
                .or(() -> shortfall(OperandKind.DEVICE_PLUGIN, node, advertised))
                .or(() -> shortfall(OperandKind.SANDBOX_DEVICE_PLUGIN, node, advertised));
    }

    /** Says that a plugin is not running, or that it advertises too few devices. */
    static Optional<StatusReason> shortfall(OperandKind plugin, NodeReadiness node, Map<String, Long> advertised) {
        if (node.enabled(plugin).isEmpty()) {
            return Optional.empty();
        }
        boolean containers = plugin == OperandKind.DEVICE_PLUGIN;
        var sharing = containers ? SharingConfig.of(node.target()).orElse(null) : null;
        if (sharing != null) {
            return node.notReady(plugin).or(() -> wrongReplicas(sharing, node, advertised));
        }
        long expected = containers ? containerDevices(node) : sandboxDevices(node);
        var own = advertised.keySet().stream()
                .filter(it -> containers ? Nvidia.isContainerResource(it) : isForVms(it, node));
        long actual = own.mapToLong(it -> advertised.getOrDefault(it, 0L)).sum();
        var notReady = node.notReady(plugin);
        if (notReady.isPresent() || actual >= expected) {
            return notReady;
        }
        return Optional.of(StatusReason.of(
                Reason.NOT_ADVERTISED, """
                The kubelet of %s advertises %s of the %s that the %s should provide. gpunode restarts a plugin that \
                has missed a GPU, but not one that reports a GPU as unhealthy. If this continues, read the plugin's log.\
                """.formatted(node.where(), actual, Messages.count(expected, "GPU"), plugin)));
    }

    /** The count must be exact. A larger one is left from earlier settings, and could hide a lost GPU. */
    private static Optional<StatusReason> wrongReplicas(
            SharingConfig sharing, NodeReadiness node, Map<String, Long> advertised) {
        var expected = new ContainerDevices(node.host(), node.target()).shared(sharing);
        var actual = new TreeMap<>(advertised);
        actual.entrySet().removeIf(entry -> entry.getValue() == 0 || !Nvidia.isContainerResource(entry.getKey()));
        if (actual.equals(expected)) {
            return Optional.empty();
        }
        return Optional.of(StatusReason.of(Reason.NOT_ADVERTISED, """
                The kubelet of %s advertises %s, but its devices and their replicas make %s. gpunode restarts a plugin \
                that has missed a GPU, but not one that reports a GPU as unhealthy. If this continues, read the plugin's log.\
                """.formatted(
                node.where(), actual.isEmpty() ? "no GPU" : Messages.counts(actual), Messages.counts(expected))));
    }

    static long containerDevices(NodeReadiness node) {
        return node.gpus(Workload.CONTAINER).stream()
                .mapToLong(gpu -> node.host().migOf(gpu).containerDevices())
                .sum();
    }

    private static Optional<StatusReason> emptyMigGpus(NodeReadiness node) {
        var empty = node.gpus(Workload.CONTAINER).stream()
                .filter(gpu -> node.host().migOf(gpu).containerDevices() == 0)
                .toList();
        if (empty.isEmpty()
                || node.enabled(OperandKind.DEVICE_PLUGIN)
                        .or(() -> node.enabled(OperandKind.DRA_DRIVER))
                        .isEmpty()) {
            return Optional.empty();
        }
        var message = """
                GPU %s on %s is in MIG mode and has no instance, so no pod can use it. List its instances in spec.mig, \
                or set spec.mig: {} to turn MIG off.""".formatted(PciFunction.names(empty), node.where());
        return Optional.of(StatusReason.of(Reason.NOT_ADVERTISED, message, Remedy.edit("spec.mig")));
    }

    /** The sandbox device plugin does not support vendor-specific VFIO. KubeVirt advertises those vGPUs itself. */
    private static long sandboxDevices(NodeReadiness node) {
        long vgpus = node.gpus(Workload.VGPU).stream()
                .map(node.host()::vgpusOf)
                .filter(found -> found.kind() == GpuInfo.Kind.MDEV)
                .mapToLong(found -> found.instances().size())
                .sum();
        return node.gpus(Workload.PASSTHROUGH).size() + passedSwitches(node).count() + vgpus;
    }

    /**
     * Whether a resource of the sandbox device plugin contains GPUs, vGPUs or NVSwitches. The plugin advertises every NVIDIA
     * function on VFIO, and an audio function must not make up for a missing GPU.
     */
    private static boolean isForVms(String resource, NodeReadiness node) {
        // The plugin takes names from pci.ids, and falls back to the device ID.
        if (passedSwitches(node)
                .anyMatch(id -> resource.contains("NVSWITCH") || resource.equals(ResourceNames.fallbackFor(id)))) {
            return true;
        }
        if (Nvidia.isContainerResource(resource)
                || resource.startsWith(ResourceNames.VGPU_POOL)
                || ResourceNames.isOtherFunction(resource)) {
            return false;
        }
        // A virtual function can have the device ID of its GPU.
        var named = node.host().functions().stream()
                .filter(f -> resource.equals(ResourceNames.fallbackFor(f.id())))
                .toList();
        return named.isEmpty() || named.stream().anyMatch(PciFunction::isGpu);
    }

    private static Stream<DeviceId> passedSwitches(NodeReadiness node) {
        return node.target().passedSwitches().stream()
                .map(DriverBinding::deviceId)
                .filter(id -> id.vendor() == DeviceId.NVIDIA);
    }
}
