package dev.gpunode.core.plan.partition;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.Sysfs;
import dev.gpunode.core.host.Vgpus;
import dev.gpunode.core.nvidia.VgpuType;
import dev.gpunode.core.plan.step.GpuDisruption;
import dev.gpunode.core.plan.step.HostWrite;
import dev.gpunode.core.plan.step.Step;
import dev.gpunode.core.plan.step.Step.Partition.Work;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.function.Predicate;
import java.util.stream.IntStream;

/** Plans the steps from the current vGPUs of a GPU to the wanted ones. If there are too many, idle ones are removed first. */
public record VgpuSteps(PciAddress gpu, Vgpus vgpus, Map<String, Integer> wanted, DeviceUsage usage) {
    /** Returns the vGPUs to remove. That includes all of a type whose MIG instance or virtual function may be removed. */
    public List<Vgpus.Instance> surplus(Predicate<String> losesItsBase) {
        if (!wanted.isEmpty() && !vgpus.listsAllTypes()) {
            return List.of();
        }
        var left = wantedById();
        return vgpus.instances().stream()
                .sorted(Comparator.comparing(this::isClosed).thenComparing(this::isUnallocated))
                .filter(vgpu ->
                        losesItsBase.test(vgpus.typeOf(vgpu)) || left.merge(vgpu.typeId(), -1, Integer::sum) < 0)
                .toList();
    }

    public List<Step.Partition> removing(List<Vgpus.Instance> surplus) {
        var steps = new ArrayList<Step.Partition>();
        for (var vgpu : surplus) {
            var disruption = GpuDisruption.ofVgpus(List.of(vgpu));
            steps.add(Step.Partition.of(Work.REMOVE_VGPU, gpu, vgpus.typeOf(vgpu), removal(vgpu.name()), disruption));
        }
        return steps;
    }

    public List<Step.Partition> creating(List<Vgpus.Instance> surplus) {
        var byId = wantedById();
        var names = new ArrayList<>(wanted.keySet());
        names.sort(Comparator.comparing(this::canShareAnInstance));
        var steps = new ArrayList<Step.Partition>();
        for (var name : names) {
            var id = VgpuType.find(vgpus.types(), name).map(VgpuType::id);
            long missing = id.isEmpty()
                    ? wanted.getOrDefault(name, 0)
                    : byId.getOrDefault(id.get(), 0) - count(id.get(), surplus);
            if (missing > 0) {
                var write = id.flatMap(this::creation);
                steps.add(new Step.Partition(Work.CREATE_VGPU, gpu, missing + "x " + name, write, GpuDisruption.NONE));
            }
        }
        return steps;
    }

    /** Returns the types of which more are wanted, but none can be created now. */
    public List<String> withoutRoom() {
        return wanted.keySet().stream().filter(this::lacksRoom).toList();
    }

    private boolean lacksRoom(String name) {
        var id = VgpuType.find(vgpus.types(), name).map(VgpuType::id).orElse(null);
        return id != null && !vgpus.room().containsKey(id) && count(id, List.of()) < wanted.getOrDefault(name, 0);
    }

    /** A type that can share an instance which it already has waits until every other type has taken one. */
    private boolean canShareAnInstance(String name) {
        var type = VgpuType.find(vgpus.types(), name).orElse(null);
        var backing = type == null ? null : type.backing();
        return type != null && backing != null && backing.perInstance() > 1 && count(type.id(), List.of()) > 0;
    }

    private long count(String typeId, List<Vgpus.Instance> ignored) {
        return vgpus.instances().stream()
                .filter(vgpu -> vgpu.typeId().equals(typeId) && !ignored.contains(vgpu))
                .count();
    }

    private HostWrite removal(String name) {
        if (vgpus.kind() == GpuInfo.Kind.MDEV) {
            return new HostWrite.SetAttribute("remove vGPU " + name, Sysfs.MDEVS + "/" + name + "/remove", "1\n");
        }
        var path = Sysfs.attribute(PciAddress.parse(name), Sysfs.VGPU_TYPE);
        return new HostWrite.SetAttribute("remove the vGPU on " + name, path, "0\n");
    }

    private Optional<HostWrite> creation(String typeId) {
        var parent = vgpus.room().get(typeId);
        if (parent == null || !vgpus.listsAllTypes()) {
            return Optional.empty();
        }
        boolean mdev = vgpus.kind() == GpuInfo.Kind.MDEV;
        var path = Sysfs.attribute(parent, mdev ? Sysfs.MDEV_TYPES + "/" + typeId + "/create" : Sysfs.VGPU_TYPE);
        var description = "create a vGPU of type " + typeId + " on " + parent;
        return Optional.of(new HostWrite.SetAttribute(description, path, (mdev ? freeUuid(typeId) : typeId) + "\n"));
    }

    /** The UUIDs are the same after every reboot, so that the kubelet's allocations stay valid. */
    private String freeUuid(String typeId) {
        var taken = vgpus.instances().stream().map(Vgpus.Instance::name).toList();
        var seeds = IntStream.rangeClosed(0, taken.size()).mapToObj(n -> "gpunode " + gpu + " " + typeId + " " + n);
        var uuids = seeds.map(seed -> UUID.nameUUIDFromBytes(seed.getBytes(StandardCharsets.UTF_8)) + "");
        return uuids.filter(uuid -> !taken.contains(uuid)).findFirst().orElseThrow();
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
        return usage.allocations().values().stream().flatMap(Set::stream).noneMatch(it -> vgpu.isNamedBy(it.id()));
    }
}
