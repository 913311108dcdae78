package dev.gpunode.lab.simulator.host;

import static java.util.concurrent.CompletableFuture.completedFuture;

import java.util.Collection;
import java.util.List;

/** Renders SR-IOV and both vGPU interfaces under {@code /sys}. */
final class VgpuFiles {
    private final Tree tree;
    private final Kernel kernel;
    private final Vgpus vgpus;

    VgpuFiles(Tree tree, Kernel kernel) {
        this.tree = tree;
        this.kernel = kernel;
        this.vgpus = kernel.vgpus;
    }

    void render(Collection<Device> devices) {
        if (kernel.modules.isLoaded("mdev")) {
            tree.directory("sys/bus/mdev/devices");
            tree.directory("sys/class/mdev_bus");
        }
        for (var device : devices) {
            if (device.totalFunctions() > 0) {
                physicalFunction(device);
            }
            var types = vgpus.supportedBy(device);
            if (!types.isEmpty() && device.isVirtual() && kernel.hardware.has(Hardware.Trait.VENDOR_VFIO)) {
                vendorVfio(device, types);
            } else if (!types.isEmpty()) {
                tree.link("sys/class/mdev_bus/" + device.address(), Sysfs.directory(device));
                types.forEach(type -> mediatedType(device, type));
                Vgpus.on(device).forEach(this::mediatedDevice);
            }
        }
    }

    private void physicalFunction(Device gpu) {
        var directory = Sysfs.directory(gpu);
        var functions = kernel.bus.functionsOf(gpu);
        tree.line(directory + "/sriov_totalvfs", gpu.totalFunctions());
        tree.attribute(
                directory + "/sriov_numvfs",
                gpu.locked() ? new Tree.Blocked() : new Tree.File(functions.size() + "\n"),
                value -> kernel.sriov.setCount(gpu, Sysfs.word(value)));
        for (var function : functions) {
            tree.link(directory + "/virtfn" + Sriov.index(function), Sysfs.directory(function));
            tree.link(Sysfs.directory(function) + "/physfn", directory);
        }
    }

    private void vendorVfio(Device function, List<VgpuType> types) {
        var directory = Sysfs.directory(function);
        var current = Vgpus.on(function).stream().findFirst();
        tree.attribute(
                directory + "/nvidia/current_vgpu_type",
                new Tree.File(current.map(vgpu -> vgpu.type.id()).orElse(0) + "\n"),
                value -> vgpus.setType(function, Sysfs.word(value)));
        var creatable = new StringBuilder("ID    : vGPU Name\n");
        types.stream()
                .filter(type -> vgpus.available(function, type) > 0)
                .forEach(type -> creatable.append("%-5d : %s\n".formatted(type.id(), type.name())));
        tree.file(directory + "/nvidia/creatable_vgpu_types", creatable.toString());
        current.ifPresent(vgpu -> tree.directory(directory + "/vfio-dev/vfio" + vgpu.iommuGroup));
    }

    private void mediatedType(Device parent, VgpuType type) {
        var directory = directory(parent, type);
        tree.line(directory + "/name", type.name());
        tree.line(directory + "/device_api", "vfio-pci");
        tree.line(directory + "/available_instances", vgpus.available(parent, type));
        tree.line(
                directory + "/description",
                "num_heads=4, frl_config=60, framebuffer=" + type.gigabytes() * 1024
                        + "M, max_resolution=7680x4320, max_instance=" + type.most());
        tree.directory(directory + "/devices");
        tree.attribute(
                directory + "/create",
                Sysfs.WRITE_ONLY,
                value -> completedFuture(vgpus.createMediated(parent, type, Sysfs.word(value))));
    }

    /** A device whose removal is blocked has left the bus and its type. Its directory and its group still exist. */
    private void mediatedDevice(Vgpu vgpu) {
        var uuid = vgpu.uuid.orElseThrow();
        var directory = Sysfs.directory(vgpu.parent) + "/" + uuid;
        var group = "sys/kernel/iommu_groups/" + vgpu.iommuGroup;
        tree.directory(directory + "/vfio-dev/vfio" + vgpu.iommuGroup);
        tree.link(directory + "/iommu_group", group);
        tree.link(group + "/devices/" + uuid, directory);
        if (!vgpu.leaving) {
            tree.link("sys/bus/mdev/devices/" + uuid, directory);
            tree.link(directory + "/mdev_type", directory(vgpu.parent, vgpu.type));
            tree.link(directory(vgpu.parent, vgpu.type) + "/devices/" + uuid, directory);
            tree.attribute(
                    directory + "/remove",
                    Sysfs.WRITE_ONLY,
                    Sysfs.flag(on -> on ? vgpus.remove(vgpu) : completedFuture(Errno.OK)));
        }
    }

    private static String directory(Device parent, VgpuType type) {
        return Sysfs.directory(parent) + "/mdev_supported_types/nvidia-" + type.id();
    }
}
