package dev.gpunode.lab.sweep;

import dev.gpunode.core.cluster.PodView;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiFunction;

/** The cluster-wide objects of DRA in a {@link MemoryCluster}. Nothing watches them. */
final class MemoryDra {
    boolean hasDeviceClasses;
    boolean servesDeviceTaints;

    /** The devices that have a DeviceTaintRule, by the UID of the Node that owns the rules. */
    final Map<String, Set<String>> tainted = new HashMap<>();

    /** Reads the claims of the pods on a node. */
    BiFunction<String, List<PodView>, List<PodView>> claims = (node, pods) -> pods;
}
