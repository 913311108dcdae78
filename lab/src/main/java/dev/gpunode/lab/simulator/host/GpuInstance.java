package dev.gpunode.lab.simulator.host;

import java.nio.charset.StandardCharsets;
import java.util.UUID;

/** A part of a GPU in MIG mode. Here it has one compute instance, as large as itself, or none. */
final class GpuInstance {
    final MigProfile profile;
    final int start;
    boolean hasCompute;

    GpuInstance(MigProfile profile, int start) {
        this.profile = profile;
        this.start = start;
    }

    /** The placements form a binary tree, which is numbered from its root. */
    int id() {
        int memorySlices = profile.size() % 3 == 0 ? 12 : 8;
        return memorySlices / profile.size() - 1 + start / profile.size();
    }

    boolean overlaps(GpuInstance other) {
        return start < other.start + other.profile.size() && other.start < start + profile.size();
    }

    String uuid(Device gpu) {
        return "MIG-"
                + UUID.nameUUIDFromBytes((gpu.address() + profile.name() + start).getBytes(StandardCharsets.UTF_8));
    }

    /** The device node that gives access to its compute instance. */
    String capability(Device gpu) {
        return "/dev/nvidia-caps/nvidia-cap" + (4 + 135 * gpu.minor + 9 * id());
    }
}
