package dev.gpunode.lab.simulator.host;

import java.util.ArrayList;
import java.util.List;

/**
 * A working device that a pod could be given.
 *
 * @param id its id in the kubelet's checkpoint
 * @param resource the name under which NVIDIA's plugins would advertise it
 * @param nodes the device nodes that its user opens
 */
public record Allocatable(Kind kind, String id, String resource, List<String> nodes) {
    public static final String GPU = "nvidia.com/gpu";

    private static final String REPLICA = "::";

    public enum Kind {
        GPU,
        GPU_IN_MIG_MODE,
        MIG_DEVICE,
        PASSTHROUGH,
        MDEV,
        VENDOR_VGPU;

        public boolean isForVirtualMachines() {
            return this == PASSTHROUGH || this == MDEV || this == VENDOR_VGPU;
        }
    }

    /** In the order of the GPUs' addresses. */
    static List<Allocatable> all(PciBus bus) {
        var all = new ArrayList<Allocatable>();
        for (var gpu : bus.workingGpus()) {
            var node = DeviceNode.gpuPath(gpu);
            if (gpu.isOn(PciDriver.Kind.VFIO)) {
                all.add(new Allocatable(Kind.PASSTHROUGH, gpu.address(), "nvidia.com/" + pciName(gpu), List.of(node)));
                continue;
            }
            all.add(new Allocatable(
                    gpu.migOn ? Kind.GPU_IN_MIG_MODE : Kind.GPU, Gpu.uuidAt(gpu.address()), GPU, List.of(node)));
            gpu.computeInstances()
                    .forEach(instance -> all.add(new Allocatable(
                            Kind.MIG_DEVICE,
                            instance.uuid(gpu),
                            "nvidia.com/mig-" + instance.profile.name().replace('+', '.'),
                            List.of(node, instance.capability(gpu)))));
            gpu.vgpus.stream()
                    .filter(vgpu -> !vgpu.leaving)
                    .forEach(vgpu -> all.add(new Allocatable(
                            vgpu.uuid.isPresent() ? Kind.MDEV : Kind.VENDOR_VGPU,
                            vgpu.uuid.orElse(vgpu.parent.address()),
                            "nvidia.com/" + vgpu.type.name().replace(' ', '_'),
                            List.of(vgpu.node()))));
        }
        // The sandbox device plugin advertises every NVIDIA function on VFIO (createIommuDeviceMap in
        // kubevirt-gpu-device-plugin).
        bus.on(PciDriver.Kind.VFIO).stream()
                .filter(device -> device.function.isNvSwitch() && device.accepting())
                .toList()
                .forEach(device -> all.add(new Allocatable(
                        Kind.PASSTHROUGH,
                        device.address(),
                        "nvidia.com/GH100_H100_NVSWITCH",
                        List.of(DeviceNode.gpuPath(device)))));
        return all;
    }

    /** Whether both are the same device, whose nodes may have changed in between. */
    public boolean is(Allocatable other) {
        return kind == other.kind && id.equals(other.id) && resource.equals(other.resource);
    }

    /** One share of the device, as NewAnnotatedID in k8s-device-plugin names it. */
    public Allocatable replica(int number, String advertisedAs) {
        return new Allocatable(kind, id + REPLICA + number, advertisedAs, nodes);
    }

    public boolean isReplica() {
        return id.contains(REPLICA);
    }

    /** The ID of the GPU or of the MIG device, also if this is a replica of it. */
    public String physicalId() {
        return isReplica() ? id.substring(0, id.indexOf(REPLICA)) : id;
    }

    /** Whether this is the host's device, or a replica of it. */
    public boolean isServedBy(Allocatable onHost) {
        return is(onHost) || (kind == onHost.kind && isReplica() && physicalId().equals(onHost.id));
    }

    private static String pciName(Device gpu) {
        int id = gpu.function.device();
        return gpu.model
                .map(model -> model.pciName)
                .orElse(id == 0x1eb1 ? "TU104GL_QUADRO_RTX_4000" : "%04x".formatted(id));
    }
}
