package dev.gpunode.core.cluster;

import io.fabric8.kubernetes.api.model.Pod;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The devices that a pod requests.
 *
 * @param resources the device plugin resources that are GPUs or may be GPUs, because an admin can give a GPU any name
 * @param claimedDevices the names of the devices that its claims have from NVIDIA's DRA driver. It is empty unless all of them are known
 * @param claimsUnused whether the pod has claimed devices, and none of its containers has ever started
 */
public record DeviceRequests(Set<String> resources, Claims claims, Set<String> claimedDevices, boolean claimsUnused) {
    public static final DeviceRequests NONE = new DeviceRequests(Set.of(), Claims.NO_GPU, Set.of(), false);

    /** What is known about the pod's ResourceClaims. */
    public enum Claims {
        NO_GPU,
        UNREAD,
        GPU
    }

    /** The result of reading the ResourceClaims of one pod. */
    public record Claimed(Claims claims, Set<String> devices) {
        public static final Claimed UNREAD = new Claimed(Claims.UNREAD, Set.of());
    }

    /** Adds what the pod's claims say. A resource that a claim serves is no device of a device plugin. */
    DeviceRequests with(Claimed claimed, Pod pod) {
        var remaining = new HashSet<>(resources);
        if (!claimed.devices.isEmpty()) {
            remaining.removeAll(servedByClaim(pod));
        }
        return new DeviceRequests(
                Set.copyOf(remaining),
                claims == Claims.GPU ? claims : claimed.claims,
                claimed.devices,
                !claimed.devices.isEmpty() && Pods.hasNeverStarted(pod));
    }

    /** The scheduler creates one claim for all the extended resources that a DRA driver serves on the node. */
    private static List<String> servedByClaim(Pod pod) {
        var extended = Stream.ofNullable(Pods.status(pod).getExtendedResourceClaimStatus());
        return extended.flatMap(claim -> claim.getRequestMappings().stream())
                .map(mapping -> mapping.getResourceName())
                .toList();
    }

    static DeviceRequests of(Pod pod) {
        var names = Pods.containers(pod)
                .flatMap(container -> Stream.ofNullable(container.getResources()))
                .flatMap(resources -> Stream.of(resources.getLimits(), resources.getRequests()))
                .flatMap(amounts -> amounts.entrySet().stream())
                .filter(amount -> amount.getValue().getNumericalAmount().signum() > 0)
                .map(Map.Entry::getKey)
                .toList();
        var claimed = servedByClaim(pod);
        var resources = names.stream()
                .filter(name -> ResourceNames.isGpu(name) || (ResourceNames.mayBeGpu(name) && !claimed.contains(name)))
                .collect(Collectors.toUnmodifiableSet());
        if (names.stream().anyMatch(ResourceNames::isGpuDeviceClass)) {
            return new DeviceRequests(resources, Claims.GPU, Set.of(), false);
        }
        boolean hasClaims = Pods.status(pod).getExtendedResourceClaimStatus() != null
                || !pod.getSpec().getResourceClaims().isEmpty();
        return new DeviceRequests(resources, hasClaims ? Claims.UNREAD : Claims.NO_GPU, Set.of(), false);
    }

    /** Whether the pod certainly requests a GPU. */
    public boolean namesGpu() {
        return claims == Claims.GPU || resources.stream().anyMatch(ResourceNames::isGpu);
    }

    public boolean isEmpty() {
        return equals(NONE);
    }
}
