package dev.gpunode.core.plan;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.Vgpus;
import dev.gpunode.core.nvidia.VgpuType;
import dev.gpunode.core.plan.Step.Partition.Work;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Predicate;
import java.util.stream.IntStream;

/** The way from a GPU's vGPUs to the wanted ones. Those that are wanted stay, and of too many the idle ones go first. */
record VgpuSteps(PciAddress gpu, Vgpus vgpus, Map<String, Integer> wanted, DeviceUsage usage) {
    /** A vGPU also goes if the MIG instance under it may. */
    List<Vgpus.Instance> surplus(Predicate<String> losesItsBase) {
        if (!wanted.isEmpty() && !vgpus.listsAllTypes()) {
            return List.of();
        }
        var left = wantedById();
        var busiestFirst = new ArrayList<>(vgpus.instances());
        busiestFirst.sort(Comparator.comparing(this::isClosed).thenComparing(this::isUnallocated));
        return busiestFirst.stream()
                .filter(vgpu ->
                        losesItsBase.test(vgpus.typeOf(vgpu)) || left.merge(vgpu.typeId(), -1, Integer::sum) < 0)
                .toList();
    }

    List<Step.Partition> removing(List<Vgpus.Instance> surplus) {
        return surplus.stream()
                .map(vgpu -> new Step.Partition(
                        Work.REMOVE_VGPU,
                        gpu,
                        vgpus.typeOf(vgpu),
                        vgpus.kind() == GpuInfo.Kind.MDEV
                                ? new HostWrite.RemoveMdev(vgpu.name())
                                : new HostWrite.SetVgpuType(PciAddress.parse(vgpu.name()), "0")))
                .toList();
    }

    List<Step.Partition> creating(List<Vgpus.Instance> surplus) {
        var byId = wantedById();
        var entries = new ArrayList<>(wanted.entrySet());
        entries.sort(Comparator.comparing(entry -> joinsOthers(entry.getKey())));
        return entries.stream()
                .<Optional<Step.Partition>>map(entry -> {
                    var id = VgpuType.find(vgpus.types(), entry.getKey()).map(VgpuType::id);
                    int missing = id.map(known -> byId.getOrDefault(known, 0)
                                    - vgpus.instances().stream()
                                            .filter(vgpu -> vgpu.typeId().equals(known) && !surplus.contains(vgpu))
                                            .toList()
                                            .size())
                            .orElse(entry.getValue());
                    return missing <= 0
                            ? Optional.empty()
                            : Optional.of(new Step.Partition(
                                    Work.CREATE_VGPU,
                                    gpu,
                                    missing + "x " + entry.getKey(),
                                    id.flatMap(this::creation).orElse(null)));
                })
                .flatMap(Optional::stream)
                .toList();
    }

    /** The wanted types of which more are needed, and none can be made now. */
    List<String> withoutRoom() {
        return wanted.keySet().stream()
                .filter(name -> VgpuType.find(vgpus.types(), name)
                        .filter(type ->
                                !vgpus.room().containsKey(type.id()) && countOf(type) < wanted.getOrDefault(name, 0))
                        .isPresent())
                .toList();
    }

    /** A type that can share an instance of its own waits until every other type has taken one. */
    private boolean joinsOthers(String name) {
        return VgpuType.find(vgpus.types(), name)
                .filter(type -> type.backing() != null && type.backing().perInstance() > 1 && countOf(type) > 0)
                .isPresent();
    }

    private int countOf(VgpuType type) {
        return vgpus.instances().stream()
                .filter(vgpu -> vgpu.typeId().equals(type.id()))
                .toList()
                .size();
    }

    private Optional<HostWrite> creation(String typeId) {
        return Optional.ofNullable(vgpus.room().get(typeId))
                .filter(parent -> vgpus.listsAllTypes())
                .map(parent -> vgpus.kind() == GpuInfo.Kind.MDEV
                        ? new HostWrite.CreateMdev(parent, typeId, freeUuid(typeId))
                        : new HostWrite.SetVgpuType(parent, typeId));
    }

    /** The same after every reboot, so that the kubelet's allocations stay true. */
    private String freeUuid(String typeId) {
        return IntStream.rangeClosed(0, vgpus.instances().size())
                .mapToObj(number -> UUID.nameUUIDFromBytes(
                                ("gpunode " + gpu + " " + typeId + " " + number).getBytes(StandardCharsets.UTF_8))
                        .toString())
                .filter(uuid ->
                        vgpus.instances().stream().noneMatch(vgpu -> vgpu.name().equals(uuid)))
                .findFirst()
                .orElseThrow();
    }

    private Map<String, Integer> wantedById() {
        var byId = new HashMap<String, Integer>();
        wanted.forEach((name, count) ->
                VgpuType.find(vgpus.types(), name).ifPresent(type -> byId.merge(type.id(), count, Integer::sum)));
        return byId;
    }

    private boolean isClosed(Vgpus.Instance vgpu) {
        return usage.processes().stream().noneMatch(vgpu::isHeldBy);
    }

    private boolean isUnallocated(Vgpus.Instance vgpu) {
        return usage.allocations().values().stream()
                .noneMatch(given -> given.stream().anyMatch(device -> vgpu.isNamedBy(device.id())));
    }
}
