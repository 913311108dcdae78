package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.kubelet.Container;
import java.util.Optional;
import java.util.regex.Pattern;

/** Which images can be pulled. Version numbers are not checked, so that a test can invent them. */
final class Registry {
    private static final String DRIVER = "nvcr.io/nvidia/driver:";
    private static final String UBUNTU = "ubuntu(22|24|26)\\.04";

    /**
     * VERSION-OS, or BRANCH-KERNEL-OS for a precompiled image: IMAGE_TAG in the Makefile of NVIDIA/gpu-driver-container, for the
     * systems that its .nvidia-ci.yml releases. The lab's keywords stand in for the version, or follow it.
     */
    private static final Pattern DRIVER_TAG =
            Pattern.compile("([0-9]+(\\.[0-9]+)+(-[a-z]+)?|[a-z]+|[0-9a-z.-]*broken[0-9a-z.-]*)-(" + UBUNTU
                    + "|rhel(8|9|10)(\\.[0-9]+)?|rocky(8|9|10)|rhcos4\\.[0-9]+)"
                    + "|[0-9]+(-[a-z]+)?-[0-9]+\\.[0-9]+\\.[0-9]+-[0-9]+-[a-z0-9-]+-" + UBUNTU);

    private Registry() {}

    /** containerd's words for a tag that the registry lacks, behind the kubelet's (pkg/kubelet/images/image_manager.go). */
    static Optional<Container.State> failure(String image, int restarts) {
        return has(image)
                ? Optional.empty()
                : Optional.of(new Container.Waiting(
                        "ImagePullBackOff",
                        "Back-off pulling image \"%1$s\": ErrImagePull: failed to resolve reference \"%1$s\": not found"
                                .formatted(image),
                        restarts));
    }

    static boolean has(String image) {
        var tag = image.substring(image.lastIndexOf(':') + 1);
        return !tag.contains("missing")
                && (!image.startsWith(DRIVER) || DRIVER_TAG.matcher(tag).matches());
    }
}
