package dev.gpunode.core.kubevirt;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.api.node.GpuPartitioning;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.AddOnSettings;
import dev.gpunode.core.cluster.ResourceNames;
import dev.gpunode.core.fleet.ManagedNode;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeSet;
import java.util.stream.Stream;

/**
 * The devices of one kind that a node has for VMs.
 *
 * @param entry the one that would permit them
 * @param named false while the name under which the plugin advertises them is not known
 */
record VmDevice(PermittedDevice entry, boolean named, int count) {

    /** Only what is there now: a GPU on VFIO, or a vGPU that exists. */
    static List<VmDevice> on(ManagedNode member) {
        var report = member.report().orElse(null);
        if (report == null || report.applied() == null) {
            return List.of();
        }
        var applied = report.applied();
        boolean plugin =
                applied.assignment().target().software().sandboxDevicePlugin().source() != AddOnSettings.Provider.NONE;
        var counts = new LinkedHashMap<PermittedDevice, Integer>();
        var whole = new LinkedHashMap<DeviceId, Integer>();
        for (var card : applied.cards()) {
            boundAs(card, report).ifPresent(gpu -> {
                if (gpu.vgpu() != null) {
                    gpu.vgpu()
                            .present()
                            .forEach((type, count) ->
                                    counts.merge(forVgpu(gpu, gpu.vgpu(), type, plugin), count, Integer::sum));
                } else {
                    whole.merge(gpu.deviceId(), 1, Integer::sum);
                }
            });
        }
        var advertised = member.node().gpuResources();
        return Stream.concat(
                        counts.entrySet().stream().map(kind -> new VmDevice(kind.getKey(), true, kind.getValue())),
                        whole.keySet().stream().map(id -> forPassthrough(id, whole, advertised, plugin)))
                .toList();
    }

    /** The GPU, if the card is for VMs and is as its target has it. */
    static Optional<GpuInfo> boundAs(ResolvedTarget.Card card, AgentReport report) {
        int wanted = GpuPartitioning.total(
                card.division().map(GpuPartitioning::vgpus).orElse(Map.of()));
        return report.gpus().stream()
                .filter(gpu -> gpu.address().equals(card.address()))
                .findFirst()
                .filter(gpu -> switch (card.workload()) {
                    case PASSTHROUGH -> String.valueOf(gpu.driver()).matches(".*vfio[-_]pci");
                    case VGPU ->
                        gpu.vgpu() != null && GpuPartitioning.total(gpu.vgpu().present()) == wanted;
                    case CONTAINER, UNMANAGED -> false;
                });
    }

    boolean isVendorVfio() {
        return entry.resourceName().startsWith(ResourceNames.VGPU_POOL);
    }

    /** An entry that KubeVirt serves itself works under any name. One for another plugin must have that plugin's. */
    Optional<PermittedDevice> permittedBy(List<PermittedDevice> entries) {
        return entries.stream()
                .filter(entry::selectsSameAs)
                .filter(found -> !found.resourceName().startsWith(ResourceNames.VGPU_POOL)
                        || entry.resourceName().startsWith(ResourceNames.VGPU_POOL))
                .filter(found -> !found.external()
                        || (entry.external() && (!named || found.resourceName().equals(entry.resourceName()))))
                .findFirst();
    }

    /** The full names of the mdev types that a node has or is to have: those that were removed again count too. */
    static List<String> mdevTypesOn(List<ResolvedTarget.Card> cards, AgentReport report) {
        var names = new TreeSet<String>();
        for (var card : cards) {
            var wanted = card.division().map(GpuPartitioning::vgpus).orElse(Map.of());
            for (var gpu : report.gpus()) {
                var vgpu = gpu.vgpu();
                if (gpu.address().equals(card.address()) && vgpu != null && vgpu.kind() == GpuInfo.Kind.MDEV) {
                    Stream.concat(
                                    vgpu.present().keySet().stream(),
                                    wanted.keySet().stream().filter(vgpu.offered()::containsKey))
                            .forEach(type -> names.add(fullName(vgpu, type)));
                }
            }
        }
        return List.copyOf(names);
    }

    private static String fullName(GpuInfo.Vgpu vgpu, String type) {
        return (vgpu.brand() + " " + type).strip();
    }

    private static PermittedDevice forVgpu(GpuInfo gpu, GpuInfo.Vgpu vgpu, String type, boolean plugin) {
        if (vgpu.kind() == GpuInfo.Kind.MDEV) {
            var name = fullName(vgpu, type);
            return new PermittedDevice(true, name, "nvidia.com/" + name.replace(' ', '_'), plugin);
        }
        // KubeVirt selects by the function's id, so all types of one model share a resource.
        var id = selector(Objects.requireNonNullElse(vgpu.functionId(), gpu.deviceId()));
        return new PermittedDevice(false, id, ResourceNames.VGPU_POOL + id.replace(':', '_'), false);
    }

    /** The plugin names a model from a list of its own, so the name is taken from what the node advertises. */
    private static VmDevice forPassthrough(
            DeviceId id, Map<DeviceId, Integer> models, Map<String, Long> advertised, boolean plugin) {
        int count = models.getOrDefault(id, 0);
        if (!plugin) {
            return new VmDevice(
                    new PermittedDevice(
                            false,
                            selector(id),
                            ResourceNames.GPU_POOL + selector(id).replace(':', '_'),
                            false),
                    true,
                    count);
        }
        // The counts of the models that the plugin has a name for.
        var counts = models.entrySet().stream()
                .filter(model -> !advertised.containsKey(ResourceNames.fallbackFor(model.getKey())))
                .map(Map.Entry::getValue)
                .toList();
        var candidates = advertised.containsKey(ResourceNames.fallbackFor(id))
                ? List.of(ResourceNames.fallbackFor(id))
                : advertised.keySet().stream()
                        .filter(ResourceNames::isGpuModel)
                        .filter(name -> counts.size() == 1
                                || (advertised.getOrDefault(name, 0L) == count
                                        && Collections.frequency(counts, count) == 1))
                        .toList();
        boolean named = candidates.size() == 1;
        return new VmDevice(
                new PermittedDevice(false, selector(id), named ? candidates.get(0) : "RESOURCE", true), named, count);
    }

    private static String selector(DeviceId id) {
        return id.toString().toUpperCase(Locale.ROOT);
    }
}
