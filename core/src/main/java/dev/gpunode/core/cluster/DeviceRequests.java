package dev.gpunode.core.cluster;

import io.fabric8.kubernetes.api.model.Container;
import io.fabric8.kubernetes.api.model.Pod;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The devices that a pod asks for.
 *
 * @param resources the device plugin resources that are GPUs, or that may be: an admin can give a GPU any name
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
        var names = Stream.concat(pod.getSpec().getInitContainers().stream(), pod.getSpec().getContainers().stream())
                .map(Container::getResources)
                .filter(Objects::nonNull)
                .flatMap(r -> Stream.concat(r.getLimits().entrySet().stream(), r.getRequests().entrySet().stream()))
                .filter(resource -> resource.getValue().getNumericalAmount().signum() > 0)
                .map(Map.Entry::getKey)
                .toList();
        // The scheduler makes one claim for all the extended resources that a DRA driver serves on the node.
        var extended = Optional.ofNullable(pod.getStatus()).map(status -> status.getExtendedResourceClaimStatus());
        var claimed = extended.stream()
                .flatMap(claim -> claim.getRequestMappings().stream())
                .map(mapping -> mapping.getResourceName())
                .toList();
        var resources = names.stream()
                .filter(name -> ResourceNames.isGpu(name) || (ResourceNames.mayBeGpu(name) && !claimed.contains(name)))
                .collect(Collectors.toUnmodifiableSet());
        if (names.stream().anyMatch(ResourceNames::isGpuDeviceClass)) {
            return new DeviceRequests(resources, Claims.GPU);
        }
        boolean hasClaims =
                extended.isPresent() || !pod.getSpec().getResourceClaims().isEmpty();
        return new DeviceRequests(resources, hasClaims ? Claims.UNREAD : Claims.NO_GPU);
    }

    /** Whether the request is for a GPU beyond doubt. */
    public boolean namesGpu() {
        return claims == Claims.GPU || resources.stream().anyMatch(ResourceNames::isGpu);
    }

    public boolean isEmpty() {
        return equals(NONE);
    }
}
