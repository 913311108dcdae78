package dev.gpunode.core.nvidia;

import java.util.regex.Pattern;

/** The driver images that NVIDIA publishes, from the Makefile and .nvidia-ci.yml of NVIDIA/gpu-driver-container. */
public final class DriverImages {
    public static final String REPOSITORY = "nvcr.io/nvidia/driver";
    public static final String SYSTEMS = "Ubuntu LTS from 22.04, RHEL and Rocky Linux from 8, and RHCOS";
    public static final String PRECOMPILED_SYSTEMS = "Ubuntu LTS from 22.04";

    private static final Pattern UBUNTU_LTS = Pattern.compile("ubuntu(2[2468]|[3-9][02468])\\.04");
    private static final Pattern RED_HAT = Pattern.compile("(rhel|rocky)([89]|[1-9][0-9])(\\.[0-9]+)?|rhcos4\\.[0-9]+");

    private DriverImages() {}

    public static boolean existFor(String os, boolean precompiled) {
        return UBUNTU_LTS.matcher(os).matches()
                || (!precompiled && RED_HAT.matcher(os).matches());
    }
}
