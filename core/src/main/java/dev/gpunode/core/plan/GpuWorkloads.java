package dev.gpunode.core.plan;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.cluster.ResourceNames;
import dev.gpunode.core.host.Allocation;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.Vfio;
import dev.gpunode.core.host.Vgpus;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Which GPUs the kubelet has given each pod. */
record GpuWorkloads(Host host, Map<String, Set<Allocation>> allocations) {
    static GpuWorkloads of(TransitionPlan route) {
        return new GpuWorkloads(route.host(), route.usage().allocations());
    }

    /** Whether the pod's spec shows a GPU, or it was given one under a name of the admin's own. */
    boolean includes(PodView pod) {
        return pod.use() != PodView.Use.NONE || hasAnyOf(pod, host.gpus());
    }

    /** Whether the pod is known to have one of these GPUs, or a part of one. */
    boolean hasAnyOf(PodView pod, List<PciFunction> gpus) {
        return devicesOf(pod).stream().anyMatch(device -> gpus.stream().anyMatch(gpu -> isPartOf(gpu, pod, device)));
    }

    boolean hasAnyVgpuOf(PodView pod, List<Vgpus.Instance> vgpus) {
        return devicesOf(pod).stream()
                .anyMatch(device ->
                        isForVfio(pod, device) && vgpus.stream().anyMatch(vgpu -> vgpu.isNamedBy(device.id())));
    }

    /** False while the pod may have a GPU that cannot be named. */
    boolean isKnown(PodView pod) {
        var devices = devicesOf(pod);
        return !devices.isEmpty()
                && devices.stream()
                        .map(Allocation::resource)
                        .toList()
                        .containsAll(pod.requests().resources())
                && devices.stream()
                        .allMatch(device ->
                                isOther(device) || host.gpus().stream().anyMatch(gpu -> isPartOf(gpu, pod, device)));
    }

    private List<Allocation> devicesOf(PodView pod) {
        return List.copyOf(allocations.getOrDefault(pod.kubeletUid(), Set.of()));
    }

    /** Whether a device that is none of the host's GPUs is certain to be something else, such as a network card. */
    private boolean isOther(Allocation device) {
        var id = device.id();
        if (PciAddress.isValid(id)) {
            return host.at(PciAddress.parse(id)).isEmpty();
        }
        return !ResourceNames.isGpu(device.resource()) && !id.startsWith("GPU-") && !id.startsWith("MIG-");
    }

    /** The device plugin names a GPU by UUID, with a replica number if it is shared; those for VMs by address or group. */
    private boolean isPartOf(PciFunction gpu, PodView pod, Allocation device) {
        var id = device.id();
        var uuid = id.contains("::") ? id.replaceFirst("::[0-9]+$", "") : id;
        if (uuid.equals(gpu.uuid())
                || (host.migOf(gpu) instanceof Mig.Capable mig && mig.devices().contains(uuid))) {
            return true;
        }
        return isForVfio(pod, device)
                && (host.vgpusOf(gpu).instances().stream().anyMatch(vgpu -> vgpu.isNamedBy(id))
                        || (PciAddress.isValid(id) && PciAddress.parse(id).sharesSlotWith(gpu.address()))
                        || (Vfio.isDriver(gpu.driver()) && id.equals(String.valueOf(gpu.iommuGroup()))));
    }

    /** Many plugins simply number their devices, so a number is an IOMMU group only for a VM or under NVIDIA's names. */
    private static boolean isForVfio(PodView pod, Allocation device) {
        return pod.use() == PodView.Use.VIRTUAL_MACHINE
                || ResourceNames.isGpu(device.resource())
                || !device.id().chars().allMatch(Character::isDigit);
    }
}
