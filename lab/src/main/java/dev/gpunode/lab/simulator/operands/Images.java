package dev.gpunode.lab.simulator.operands;

import java.util.regex.Pattern;

/** The simulated registry, and the tags with which a test asks for a faulty image. A test may invent any other version. */
public final class Images {
    /** A driver version whose modules fail to build. A tag that contains {@code broken} does the same. */
    public static final String UNBUILDABLE_DRIVER = "999.0.0";

    /** A driver version that loads, but whose libraries do not match its modules. */
    public static final String UNUSABLE_DRIVER = "998.0.0";

    /** A version of any other operand that exits at once. A tag that contains {@code broken} does the same. */
    public static final String CRASHING = "v0.0.999";

    private static final String DRIVER = "nvcr.io/nvidia/driver:";
    private static final String UBUNTU = "ubuntu(22|24|26)\\.04";

    /**
     * VERSION-OS, or BRANCH-KERNEL-OS for a precompiled image: IMAGE_TAG in the Makefile of NVIDIA/gpu-driver-container, for the
     * systems that its .nvidia-ci.yml releases. The lab's keywords replace the version, or follow it.
     */
    private static final Pattern DRIVER_TAG =
            Pattern.compile("([0-9]+(\\.[0-9]+)+(-[a-z]+)?|[a-z]+|[0-9a-z.-]*broken[0-9a-z.-]*)-(" + UBUNTU
                    + "|rhel(8|9|10)(\\.[0-9]+)?|rocky(8|9|10)|rhcos4\\.[0-9]+)"
                    + "|[0-9]+(-[a-z]+)?-[0-9]+\\.[0-9]+\\.[0-9]+-[0-9]+-[a-z0-9-]+-" + UBUNTU);

    private Images() {}

    /** Every image exists, unless its tag contains {@code missing} or is a driver tag of a form that NVIDIA never publishes. */
    public static boolean exists(String image) {
        var tag = tagOf(image);
        return !tag.contains("missing")
                && (!image.startsWith(DRIVER) || DRIVER_TAG.matcher(tag).matches());
    }

    static String tagOf(String image) {
        return image.substring(image.lastIndexOf(':') + 1);
    }

    static boolean isBroken(String tag) {
        return tag.contains("broken") || tag.startsWith(UNBUILDABLE_DRIVER) || tag.equals(CRASHING);
    }

    /** A DRA driver with such a tag becomes ready, but publishes no ResourceSlice. */
    static boolean isSilent(String tag) {
        return tag.contains("silent");
    }

    /** A DRA driver with such a tag misses its last device. */
    static boolean isPartial(String tag) {
        return tag.contains("partial");
    }

    /** A toolkit or a DRA driver with such a tag becomes ready, but its containers cannot use their GPUs. */
    static boolean isFaulty(String tag) {
        return tag.contains("faulty");
    }
}
