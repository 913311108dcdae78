package dev.gpunode.core.cluster;

import io.fabric8.kubernetes.api.model.Pod;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The devices that a pod requests.
 *
 * @param resources the device plugin resources that are GPUs or may be GPUs, because an admin can give a GPU any name
 */
public record DeviceRequests(Set<String> resources, Claims claims) {
    public static final DeviceRequests NONE = new DeviceRequests(Set.of(), Claims.NO_GPU);

    /** What is known about the pod's ResourceClaims. */
    public enum Claims {
        NO_GPU,
        UNREAD,
        GPU
    }

    static DeviceRequests of(Pod pod) {
        var names = Pods.containers(pod)
                .flatMap(container -> Stream.ofNullable(container.getResources()))
                .flatMap(resources -> Stream.of(resources.getLimits(), resources.getRequests()))
                .flatMap(amounts -> amounts.entrySet().stream())
                .filter(amount -> amount.getValue().getNumericalAmount().signum() > 0)
                .map(Map.Entry::getKey)
                .toList();
        // The scheduler creates one claim for all the extended resources that a DRA driver serves on the node.
        var extended = Pods.status(pod).getExtendedResourceClaimStatus();
        var mappings = Stream.ofNullable(extended).flatMap(claim -> claim.getRequestMappings().stream());
        var claimed = mappings.map(mapping -> mapping.getResourceName()).toList();
        var resources = names.stream()
                .filter(name -> ResourceNames.isGpu(name) || (ResourceNames.mayBeGpu(name) && !claimed.contains(name)))
                .collect(Collectors.toUnmodifiableSet());
        if (names.stream().anyMatch(ResourceNames::isGpuDeviceClass)) {
            return new DeviceRequests(resources, Claims.GPU);
        }
        boolean hasClaims =
                extended != null || !pod.getSpec().getResourceClaims().isEmpty();
        return new DeviceRequests(resources, hasClaims ? Claims.UNREAD : Claims.NO_GPU);
    }

    /** Whether the pod certainly requests a GPU. */
    public boolean namesGpu() {
        return claims == Claims.GPU || resources.stream().anyMatch(ResourceNames::isGpu);
    }

    public boolean isEmpty() {
        return equals(NONE);
    }
}
