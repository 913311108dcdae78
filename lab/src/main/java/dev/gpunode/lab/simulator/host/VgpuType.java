package dev.gpunode.lab.simulator.host;

import java.util.List;
import java.util.Optional;

/**
 * A kind of vGPU.
 *
 * @param name as sysfs has it, such as {@code NVIDIA L40-8Q}
 * @param most how many fit on one card
 * @param backing the profile of the GPU instance that each needs
 * @param perInstance how many share one such instance
 */
record VgpuType(int id, String name, int gigabytes, int most, Optional<MigProfile> backing, int perInstance) {
    static VgpuType timeSliced(int id, String name, int gigabytes, int most) {
        return new VgpuType(id, name, gigabytes, most, Optional.empty(), 0);
    }

    static VgpuType backed(int id, String name, int gigabytes, List<MigProfile> profiles, String profile) {
        var backing =
                profiles.stream().filter(each -> each.name().equals(profile)).findFirst();
        int perInstance = backing.orElseThrow().gigabytes() / gigabytes;
        return new VgpuType(id, name, gigabytes, backing.orElseThrow().most() * perInstance, backing, perInstance);
    }

    /** As a policy has it, such as {@code L40-8Q}. */
    String shortName() {
        return name.substring(name.lastIndexOf(' ') + 1);
    }
}
