package dev.gpunode.core.host;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.core.nvidia.VgpuType;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The virtual functions and vGPUs of a GPU.
 *
 * @param functions how many virtual functions exist
 * @param neededFunctions 0 if the GPU itself is the parent of its vGPUs
 * @param kind null until a vGPU manager provides one of the interfaces
 * @param listsAllTypes false if only the types that still fit are known
 * @param room for the ID of each type that fits now, the function on which one can be created
 * @param problem why nvidia-smi could not list the types
 */
public record Vgpus(
        int functions,
        int neededFunctions,
        @Nullable DeviceId functionId,
        GpuInfo.@Nullable Kind kind,
        List<VgpuType> types,
        boolean listsAllTypes,
        Map<String, PciAddress> room,
        List<Instance> instances,
        @Nullable String problem) {
    public static final Vgpus NONE = new Vgpus(0, 0, null, null, List.of(), false, Map.of(), List.of(), null);

    /**
     * One vGPU.
     *
     * @param name an mdev's UUID, or the address of the virtual function
     * @param nodes the device files through which a VM holds it
     */
    public record Instance(
            String name, String typeId, @Nullable Integer iommuGroup, Set<String> nodes) {

        public boolean isHeldBy(HostProcess process) {
            return !Collections.disjoint(nodes, process.devices()) || process.mapsUnknownDevice();
        }

        /** Device plugins identify a vGPU by its name or by its IOMMU group. */
        public boolean isNamedBy(String id) {
            return id.equals(name) || id.equals(String.valueOf(iommuGroup));
        }
    }

    public String typeOf(Instance vgpu) {
        var matching = types.stream().filter(type -> type.id().equals(vgpu.typeId));
        return matching.findFirst().map(VgpuType::name).orElse("type-" + vgpu.typeId);
    }

    public Map<String, Integer> counts() {
        return instances.stream().collect(Collectors.toMap(this::typeOf, vgpu -> 1, Integer::sum, TreeMap::new));
    }

    public Map<String, Integer> offered() {
        return types.stream().collect(Collectors.toMap(VgpuType::name, VgpuType::most, Math::max, TreeMap::new));
    }

    /** Adds what nvidia-smi lists. Mediated devices keep the types of sysfs, which has other ids for them. */
    public Vgpus withAllTypes(List<VgpuType> listed) {
        var all = kind == GpuInfo.Kind.MDEV
                ? types.stream().map(type -> type.backedAsIn(listed)).toList()
                : listed;
        return new Vgpus(functions, neededFunctions, functionId, kind, all, !all.isEmpty(), room, instances, null);
    }

    public Vgpus withProblem(String text) {
        boolean whole = listsAllTypes && kind == GpuInfo.Kind.MDEV;
        return new Vgpus(functions, neededFunctions, functionId, kind, types, whole, room, instances, text);
    }

    GpuInfo.@Nullable Vgpu info() {
        return kind == null || types.isEmpty()
                ? null
                : new GpuInfo.Vgpu(kind, types.get(0).brand(), functionId, offered(), counts());
    }
}
