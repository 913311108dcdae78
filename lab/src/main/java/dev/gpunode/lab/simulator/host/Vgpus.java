package dev.gpunode.lab.simulator.host;

import static java.util.concurrent.CompletableFuture.completedFuture;

import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/** The vGPU manager's rules, which are the same through both of the kernel's interfaces. */
final class Vgpus {
    private static final String UUID_FORM = "\\p{XDigit}{8}(-\\p{XDigit}{4}){3}-\\p{XDigit}{12}";

    private final PciBus bus;
    private final Modules modules;
    private final Waits waits;

    Vgpus(PciBus bus, Modules modules, Waits waits) {
        this.bus = bus;
        this.modules = modules;
        this.waits = waits;
    }

    /** The types that this function can create. A card with SR-IOV supports them only on its virtual functions. */
    List<VgpuType> supportedBy(Device parent) {
        var gpu = parent.gpu();
        boolean served = modules.isLoaded(KernelModule.VGPU_VFIO)
                && parent.isOn(PciDriver.Kind.NVIDIA)
                && gpu.isOn(PciDriver.Kind.NVIDIA);
        return gpu.model
                .filter(model -> served && parent.isVirtual() == (model.virtualFunctions() > 0))
                .map(CardModel::types)
                .orElse(List.of());
    }

    /** How many more the parent can take. Time-sliced vGPUs on one card must be of one size. */
    int available(Device parent, VgpuType type) {
        var gpu = parent.gpu();
        int room;
        if (type.backing().isPresent()) {
            room = gpu.instances.stream()
                    .mapToInt(instance -> roomIn(gpu, instance, type))
                    .sum();
        } else if (gpu.migOn || gpu.vgpus.stream().anyMatch(other -> other.type.gigabytes() != type.gigabytes())) {
            room = 0;
        } else {
            room = type.most() - gpu.vgpus.size();
        }
        return parent.isVirtual() ? Math.min(room, 1 - on(parent).size()) : room;
    }

    static List<Vgpu> on(Device parent) {
        return parent.gpu().vgpus.stream()
                .filter(vgpu -> vgpu.parent.equals(parent))
                .toList();
    }

    Errno createMediated(Device parent, VgpuType type, String name) {
        if (!name.matches(UUID_FORM)) {
            return Errno.EINVAL;
        }
        var uuid = Optional.of(name.toLowerCase(Locale.ROOT));
        if (bus.vgpus().stream().anyMatch(other -> other.uuid.equals(uuid))) {
            return Errno.EEXIST;
        }
        return available(parent, type) == 0 ? Errno.ENOSPC : add(parent, type, uuid, bus.freeGroup());
    }

    /** A write to {@code current_vgpu_type}. To change the type, 0 must be written first. */
    CompletableFuture<Errno> setType(Device function, String id) {
        if (id.equals("0")) {
            return on(function).stream().findFirst().map(this::remove).orElse(completedFuture(Errno.OK));
        }
        return completedFuture(supportedBy(function).stream()
                .filter(type -> String.valueOf(type.id()).equals(id) && available(function, type) > 0)
                .findFirst()
                .map(type -> add(function, type, Optional.empty(), function.function.iommuGroup()))
                .orElse(Errno.EINVAL));
    }

    CompletableFuture<Errno> remove(Vgpu vgpu) {
        vgpu.leaving = true;
        return waits.until(() -> !bus.isClaimed(vgpu.iommuGroup)).thenApply(ignored -> {
            vgpu.parent.gpu().vgpus.remove(vgpu);
            return Errno.OK;
        });
    }

    private static Errno add(Device parent, VgpuType type, Optional<String> uuid, int group) {
        var gpu = parent.gpu();
        if (gpu.fallenOff) {
            return Errno.EIO;
        }
        gpu.vgpus.add(new Vgpu(
                parent, type, uuid, group, freeInstances(gpu, type).stream().findFirst()));
        return Errno.OK;
    }

    private static List<GpuInstance> freeInstances(Device gpu, VgpuType type) {
        return gpu.instances.stream()
                .filter(instance -> roomIn(gpu, instance, type) > 0)
                .toList();
    }

    /** The vGPUs of one instance are all of one size. Source: bigstack-oss/cubecos, config_gpu.cpp. */
    private static int roomIn(Device gpu, GpuInstance instance, VgpuType type) {
        var present = gpu.vgpus.stream()
                .filter(vgpu -> vgpu.backing.equals(Optional.of(instance)))
                .toList();
        return type.backing().equals(Optional.of(instance.profile))
                        && present.stream().allMatch(vgpu -> vgpu.type.gigabytes() == type.gigabytes())
                ? type.perInstance() - present.size()
                : 0;
    }
}
