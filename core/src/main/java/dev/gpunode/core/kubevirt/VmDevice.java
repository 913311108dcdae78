package dev.gpunode.core.kubevirt;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.api.node.GpuPartitioning;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.AddOnSettings;
import dev.gpunode.core.cluster.ResourceNames;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.host.Vfio;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;

/**
 * The devices of one kind that a node has for VMs.
 *
 * @param entry the entry that would permit them
 * @param named whether the name is known under which the sandbox device plugin advertises them
 */
record VmDevice(PermittedDevice entry, boolean named, int count) {
    /** The node's GPUs and the NVSwitches that it passes through. A VM must request both. The switches count only if there is a GPU. */
    static List<VmDevice> on(ManagedNode node) {
        var devices = new ArrayList<>(gpusOn(node));
        if (!devices.isEmpty()) {
            devices.addAll(switchesOf(
                    node.applied().orElseThrow(), node.node().gpuResources().keySet()));
        }
        return devices;
    }

    /** Counts only what exists now: GPUs that are bound to VFIO, and vGPUs that have been created. */
    static List<VmDevice> gpusOn(ManagedNode node) {
        var report = node.status().report();
        if (report == null || report.applied() == null) {
            return List.of();
        }
        boolean plugin = hasPlugin(report.applied());
        var vgpus = new LinkedHashMap<PermittedDevice, Integer>();
        var whole = new LinkedHashMap<DeviceId, Integer>();
        for (var card : report.applied().cards()) {
            var gpu = boundAs(card, report).orElse(null);
            if (gpu != null && gpu.vgpu() != null) {
                var vgpu = gpu.vgpu();
                vgpu.present().forEach((type, n) -> vgpus.merge(forVgpu(gpu, vgpu, type, plugin), n, Integer::sum));
            } else if (gpu != null) {
                whole.merge(gpu.deviceId(), 1, Integer::sum);
            }
        }
        var advertised = node.node().gpuResources();
        var devices = new ArrayList<VmDevice>();
        vgpus.forEach((entry, count) -> devices.add(new VmDevice(entry, true, count)));
        whole.forEach((id, count) -> devices.add(
                plugin
                        ? servedByPlugin(id, modelName(id, whole, advertised), count)
                        : servedByKubeVirt(ResourceNames.GPU_POOL, id, count)));
        return devices;
    }

    /** The sandbox device plugin advertises only devices with NVIDIA's vendor ID, so KubeVirt itself serves a ConnectX bridge. */
    static List<VmDevice> switchesOf(ResolvedTarget applied, Set<String> advertised) {
        var counts = new LinkedHashMap<DeviceId, Integer>();
        applied.passedSwitches().forEach(binding -> counts.merge(binding.deviceId(), 1, Integer::sum));
        var devices = new ArrayList<VmDevice>();
        counts.forEach((id, count) -> {
            var name = advertised.stream()
                    .filter(found -> found.endsWith("_NVSWITCH") || found.equals(ResourceNames.fallbackFor(id)))
                    .min(String::compareTo);
            boolean plugin = hasPlugin(applied) && id.vendor() == DeviceId.NVIDIA;
            devices.add(plugin ? servedByPlugin(id, name, count) : servedByKubeVirt("nvidia.com/NVSWITCH_", id, count));
        });
        return devices;
    }

    /** The reported GPU, if it is meant for VMs and matches its target. */
    static Optional<GpuInfo> boundAs(ResolvedTarget.Card card, AgentReport report) {
        int wanted = GpuPartitioning.total(wantedVgpus(card));
        return gpuOf(card, report).filter(gpu -> switch (card.workload()) {
            case PASSTHROUGH -> Vfio.isDriver(gpu.driver());
            case VGPU -> gpu.vgpu() != null && GpuPartitioning.total(gpu.vgpu().present()) == wanted;
            case CONTAINER, UNMANAGED -> false;
        });
    }

    /** The full names of the mdev types that a node has or should have, so a type that KubeVirt has removed still counts. */
    static List<String> mdevTypesOn(List<ResolvedTarget.Card> cards, AgentReport report) {
        var names = new TreeSet<String>();
        for (var card : cards) {
            var vgpu = gpuOf(card, report).map(GpuInfo::vgpu).orElse(null);
            if (vgpu != null && vgpu.kind() == GpuInfo.Kind.MDEV) {
                var wanted = wantedVgpus(card).keySet().stream().filter(vgpu.offered()::containsKey);
                Stream.concat(vgpu.present().keySet().stream(), wanted)
                        .forEach(type -> names.add(fullName(vgpu, type)));
            }
        }
        return List.copyOf(names);
    }

    boolean isVendorVfio() {
        return entry.resourceName().startsWith(ResourceNames.VGPU_POOL);
    }

    /** An entry that KubeVirt serves itself may have any resource name. An entry for a plugin must have the plugin's name. */
    Optional<PermittedDevice> permittedBy(List<PermittedDevice> entries) {
        return entries.stream()
                .filter(entry::selectsSameAs)
                .filter(found -> isVendorVfio() || !found.resourceName().startsWith(ResourceNames.VGPU_POOL))
                .filter(found -> !found.external()
                        || (entry.external() && (!named || found.resourceName().equals(entry.resourceName()))))
                .findFirst();
    }

    private static PermittedDevice forVgpu(GpuInfo gpu, GpuInfo.Vgpu vgpu, String type, boolean plugin) {
        if (vgpu.kind() == GpuInfo.Kind.MDEV) {
            var name = fullName(vgpu, type);
            return new PermittedDevice(true, name, "nvidia.com/" + name.replace(' ', '_'), plugin);
        }
        // KubeVirt selects by the device ID of the function, so all types of one model share a resource.
        var id = Objects.requireNonNullElse(vgpu.functionId(), gpu.deviceId());
        return servedByKubeVirt(ResourceNames.VGPU_POOL, id, 1).entry;
    }

    /** The plugin names a model from its own list, so the name is inferred from the resources and counts that the node advertises. */
    private static Optional<String> modelName(
            DeviceId id, Map<DeviceId, Integer> models, Map<String, Long> advertised) {
        if (advertised.containsKey(ResourceNames.fallbackFor(id))) {
            return Optional.of(ResourceNames.fallbackFor(id));
        }
        int count = models.getOrDefault(id, 0);
        var known = new HashMap<>(models);
        known.keySet().removeIf(model -> advertised.containsKey(ResourceNames.fallbackFor(model)));
        boolean uniqueCount = Collections.frequency(known.values(), count) == 1;
        var names = advertised.keySet().stream()
                .filter(ResourceNames::isGpuModel)
                .filter(name -> known.size() == 1 || (uniqueCount && advertised.getOrDefault(name, 0L) == count))
                .toList();
        return names.size() == 1 ? Optional.of(names.get(0)) : Optional.empty();
    }

    private static VmDevice servedByPlugin(DeviceId id, Optional<String> name, int count) {
        return new VmDevice(
                new PermittedDevice(false, selector(id), name.orElse("RESOURCE"), true), name.isPresent(), count);
    }

    private static VmDevice servedByKubeVirt(String prefix, DeviceId id, int count) {
        var name = prefix + selector(id).replace(':', '_');
        return new VmDevice(new PermittedDevice(false, selector(id), name, false), true, count);
    }

    private static boolean hasPlugin(ResolvedTarget applied) {
        return applied.assignment().software().sandboxDevicePlugin().source() != AddOnSettings.Provider.NONE;
    }

    private static Optional<GpuInfo> gpuOf(ResolvedTarget.Card card, AgentReport report) {
        return report.gpus().stream()
                .filter(gpu -> gpu.address().equals(card.address()))
                .findFirst();
    }

    private static Map<String, Integer> wantedVgpus(ResolvedTarget.Card card) {
        return card.division().map(GpuPartitioning::vgpus).orElse(Map.of());
    }

    private static String fullName(GpuInfo.Vgpu vgpu, String type) {
        return (vgpu.brand() + " " + type).strip();
    }

    private static String selector(DeviceId id) {
        return id.toString().toUpperCase(Locale.ROOT);
    }
}
