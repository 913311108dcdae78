package dev.gpunode.lab.e2e.kubelet;

import io.fabric8.kubernetes.api.model.Pod;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Stream;

/** The images of one node. It pulls one at a time, as a kubelet does by default (serializeImagePulls). Not thread-safe. */
final class ImageStore {
    private final Map<String, Instant> arrivals = new HashMap<>();
    private Instant busyUntil = Instant.MIN;

    /** Starts to pull the pod's images that are new to the node, and returns whether all have arrived. */
    boolean pull(Pod pod, Duration each) {
        var now = Instant.now();
        var images = Stream.concat(pod.getSpec().getInitContainers().stream(), pod.getSpec().getContainers().stream())
                .map(container -> container.getImage())
                .toList();
        for (var image : images) {
            if (!arrivals.containsKey(image)) {
                busyUntil = (busyUntil.isAfter(now) ? busyUntil : now).plus(each);
                arrivals.put(image, each.isZero() ? Instant.MIN : busyUntil);
            }
        }
        return images.stream().map(arrivals::get).noneMatch(now::isBefore);
    }
}
