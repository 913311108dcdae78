package dev.gpunode.core.plan;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.cluster.DraPool;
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
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Matches the devices that pods have from the kubelet or through ResourceClaims with the GPUs of a host. */
record GpuWorkloads(Host host, Map<String, Set<Allocation>> allocations, DraPool pool) {
    /** Whether the pod requests a GPU, or was allocated one under a custom resource name. */
    boolean includes(PodView pod) {
        return pod.use() != PodView.Use.NONE || hasAnyOf(pod, host.gpus());
    }

    /** Whether the pod is known to have one of these GPUs, or a partition of one. */
    boolean hasAnyOf(PodView pod, List<PciFunction> gpus) {
        return devicesOf(pod).stream().anyMatch(device -> isPartOfAny(gpus, pod, device));
    }

    boolean hasAnyVgpuOf(PodView pod, List<Vgpus.Instance> vgpus) {
        return devicesOf(pod).stream().anyMatch(device -> isForVfio(pod, device) && namesAny(vgpus, device));
    }

    /** Returns false if the pod may have a GPU that cannot be identified. */
    boolean isKnown(PodView pod) {
        var devices = devicesOf(pod);
        var resources = devices.stream().map(Allocation::resource).toList();
        return !devices.isEmpty()
                && !hasUnknownClaim(pod)
                && resources.containsAll(pod.requests().resources())
                && devices.stream().allMatch(device -> isNoGpu(device) || isPartOfAny(host.gpus(), pod, device));
    }

    Set<Allocation> devicesOf(PodView pod) {
        var allocated = allocations.getOrDefault(pod.kubeletUid(), Set.of());
        if (pod.requests().claimedDevices().isEmpty()) {
            return allocated;
        }
        var claimed = claimedBy(pod)
                .map(device -> new Allocation(DraPool.DRIVER, Objects.toString(device.address(), device.gpuUuid())));
        return Stream.concat(allocated.stream(), claimed).collect(Collectors.toSet());
    }

    /** Whether the node uses DRA, and the pod has a claim for a device that no ResourceSlice describes now. */
    boolean hasUnknownClaim(PodView pod) {
        int claimed = pod.requests().claimedDevices().size();
        return pool instanceof DraPool.Published
                && pod.mayClaimGpu()
                && (claimed == 0 || claimedBy(pod).count() < claimed);
    }

    private Stream<DraPool.Device> claimedBy(PodView pod) {
        return pool.devices().stream()
                .filter(device -> pod.requests().claimedDevices().contains(device.name()));
    }

    /** Whether a device is certain to be something else, such as a network card. */
    private boolean isNoGpu(Allocation device) {
        var id = device.id();
        if (PciAddress.isValid(id)) {
            return host.at(PciAddress.parse(id)).isEmpty();
        }
        return !ResourceNames.isGpu(device.resource()) && !id.startsWith("GPU-") && !id.startsWith("MIG-");
    }

    private boolean isPartOfAny(List<PciFunction> gpus, PodView pod, Allocation device) {
        return gpus.stream()
                .anyMatch(gpu -> matchesUuid(gpu, device) || (isForVfio(pod, device) && matchesVfio(gpu, device)));
    }

    /** Whether the device is the GPU, one of its MIG instances, or a replica of either. */
    boolean matchesUuid(PciFunction gpu, Allocation device) {
        var uuid = device.withoutReplica();
        return uuid.equals(gpu.uuid())
                || (host.migOf(gpu) instanceof Mig.Capable mig && mig.devices().contains(uuid));
    }

    /** The plugins for VMs name a device by its vGPU, its address or its IOMMU group. */
    private boolean matchesVfio(PciFunction gpu, Allocation device) {
        var id = device.id();
        return namesAny(host.vgpusOf(gpu).instances(), device)
                || (PciAddress.isValid(id) && PciAddress.parse(id).sharesSlotWith(gpu.address()))
                || (Vfio.isDriver(gpu.driver()) && id.equals(String.valueOf(gpu.iommuGroup())));
    }

    private static boolean namesAny(List<Vgpus.Instance> vgpus, Allocation device) {
        return vgpus.stream().anyMatch(vgpu -> vgpu.isNamedBy(device.id()));
    }

    /** Many plugins simply number their devices. A number is an IOMMU group only for a VM, or under NVIDIA's resource names. */
    private static boolean isForVfio(PodView pod, Allocation device) {
        return pod.use() == PodView.Use.VIRTUAL_MACHINE
                || ResourceNames.isGpu(device.resource())
                || !device.id().chars().allMatch(Character::isDigit);
    }
}
