package dev.gpunode.cli.preview;

import dev.gpunode.core.cluster.DraPool;
import java.util.List;
import java.util.Map;

/**
 * The facts about DRA that a preview needs, and that are not in the agents' snapshots.
 *
 * @param pools the devices that each node has published
 * @param extendedResources the DeviceClass that serves each resource name of a device plugin, or will
 * @param demands how the pods ask for GPUs, on each node that would change its allocation
 */
public record DraFacts(
        Map<String, DraPool> pools, Map<String, String> extendedResources, Gap gap, Map<String, List<Demand>> demands) {
    public static final DraFacts NONE = new DraFacts(Map.of(), Map.of(), Gap.UNKNOWN, Map.of());

    /** The DeviceClass of whole GPUs. */
    public static final String GPU_CLASS = "gpu.nvidia.com";

    /** Why no DeviceClass serves nvidia.com/gpu, if none does. */
    public enum Gap {
        NO_FEATURE,
        /** The DeviceClass belongs to someone else, so gpunode does not add the name to it. */
        FOREIGN_CLASS,
        /** The user lacks the permission to find out. */
        UNKNOWN
    }

    /**
     * How one pod asks for GPUs.
     *
     * @param resources the resource names of NVIDIA's device plugin that it requests
     * @param needsDra whether it asks for a GPU in a way that only DRA serves
     */
    public record Demand(String pod, List<String> resources, boolean needsDra) {}
}
