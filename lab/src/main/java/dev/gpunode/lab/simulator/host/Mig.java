package dev.gpunode.lab.simulator.host;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** The driver's rules for MIG and for resets. The errors are those of NVML. */
final class Mig {
    /** With the exit status that {@code nvidia-smi} gives it. */
    enum Result {
        DONE(0, ""),
        INVALID(2, "Invalid Argument"),
        NOT_SUPPORTED(3, "Not Supported"),
        NOT_FOUND(6, "Not Found"),
        IN_USE(19, "In use by another client"),
        NO_ROOM(23, "Insufficient Resources");

        final int status;
        final String text;

        Result(int status, String text) {
            this.status = status;
            this.text = text;
        }
    }

    private final Kernel kernel;

    Mig(Kernel kernel) {
        this.kernel = kernel;
    }

    static List<MigProfile> profiles(Device gpu) {
        return gpu.model.map(CardModel::profiles).orElse(List.of());
    }

    static boolean needsReset(Device gpu) {
        return gpu.model.equals(Optional.of(CardModel.A100));
    }

    boolean pendingMode(Device gpu) {
        return needsReset(gpu) ? kernel.machine.storedMigMode(gpu.address()) : gpu.migOn;
    }

    /**
     * A card that needs no reset tolerates the persistence daemon, but no other client. Virtual functions count as a
     * client. Source: bigstack-oss/cubecos, config_gpu.cpp, which observed this on an RTX PRO 6000.
     */
    Result setMode(Device gpu, boolean on) {
        if (profiles(gpu).isEmpty()) {
            return Result.NOT_SUPPORTED;
        }
        if (on != gpu.migOn && (!gpu.instances.isEmpty() || isVirtualized(gpu))) {
            return Result.IN_USE;
        }
        if (needsReset(gpu)) {
            kernel.machine.storeMigMode(gpu.address(), on);
            return Result.DONE;
        }
        if (on != gpu.migOn && kernel.processes.hasClient(gpu)) {
            return Result.IN_USE;
        }
        gpu.migOn = on;
        return Result.DONE;
    }

    Result reset(List<Device> gpus) {
        if (kernel.hardware.has(Hardware.Trait.NO_GPU_RESET) || leavesOutAPeer(gpus)) {
            return Result.NOT_SUPPORTED;
        }
        if (gpus.stream().anyMatch(gpu -> kernel.bus.held(gpu) || isVirtualized(gpu))) {
            return Result.IN_USE;
        }
        for (var gpu : gpus) {
            gpu.instances.clear();
            gpu.migOn = pendingMode(gpu);
            kernel.health.afterReset(gpu);
        }
        return Result.DONE;
    }

    /**
     * GPUs with NVLink are reset all together if they are older than Ampere. So are Ampere GPUs behind NVSwitches, unless Fabric Manager
     * runs. Source: nvidia-smi(1), --gpu-reset.
     */
    private boolean leavesOutAPeer(List<Device> gpus) {
        var devices = kernel.bus.devices();
        boolean switched = devices.stream().anyMatch(device -> device.function.isNvSwitch());
        boolean linked = kernel.hardware.hasNvLink();
        boolean together = gpus.stream()
                .map(gpu -> GpuProduct.of(gpu.function.device()).major())
                .anyMatch(major ->
                        (linked && major < 8) || (switched && major == 8 && !kernel.processes.runsFabricManager()));
        return together
                && !gpus.containsAll(devices.stream().filter(Device::isGpu).toList());
    }

    private boolean isVirtualized(Device gpu) {
        return !gpu.vgpus.isEmpty() || !kernel.bus.functionsOf(gpu).isEmpty();
    }

    static Result create(Device gpu, GpuInstance instance) {
        if (!instance.profile.starts().contains(instance.start)) {
            return Result.INVALID;
        }
        if (!fits(gpu, gpu.instances, instance)) {
            return Result.NO_ROOM;
        }
        gpu.instances.add(instance);
        return Result.DONE;
    }

    /** How many more of the profile fit. */
    static int free(Device gpu, MigProfile profile) {
        var all = new ArrayList<>(gpu.instances);
        for (int start : profile.starts()) {
            var next = new GpuInstance(profile, start);
            if (fits(gpu, all, next)) {
                all.add(next);
            }
        }
        return all.size() - gpu.instances.size();
    }

    static Result createCompute(GpuInstance instance) {
        if (instance.hasCompute) {
            return Result.NO_ROOM;
        }
        instance.hasCompute = true;
        return Result.DONE;
    }

    Result destroyCompute(Device gpu, GpuInstance instance) {
        if (!instance.hasCompute) {
            return Result.NOT_FOUND;
        }
        boolean runsVm = gpu.vgpus.stream()
                .anyMatch(vgpu -> vgpu.backing.equals(Optional.of(instance)) && kernel.bus.isClaimed(vgpu.iommuGroup));
        if (runsVm || kernel.processes.isOpen(instance.capability(gpu))) {
            return Result.IN_USE;
        }
        instance.hasCompute = false;
        return Result.DONE;
    }

    static Result destroy(Device gpu, GpuInstance instance) {
        if (instance.hasCompute || gpu.backsVgpu(instance)) {
            return Result.IN_USE;
        }
        gpu.instances.remove(instance);
        return Result.DONE;
    }

    /** No two instances share a decoder. Source: NVIDIA's MIG User Guide, Supported MIG Profiles. */
    private static boolean fits(Device gpu, List<GpuInstance> present, GpuInstance next) {
        int decoders =
                present.stream().mapToInt(other -> other.profile.decoders()).sum() + next.profile.decoders();
        int slices = present.stream().mapToInt(other -> other.profile.slices()).sum();
        long alike = present.stream()
                .filter(other -> other.profile.equals(next.profile))
                .count();
        return present.stream().noneMatch(next::overlaps)
                && slices + next.profile.slices() <= MigProfile.COMPUTE_SLICES
                && profiles(gpu).stream().anyMatch(whole -> whole.decoders() >= decoders)
                && alike < next.profile.most();
    }
}
