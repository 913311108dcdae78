package dev.gpunode.core.node;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.core.cluster.GfdLabels;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeFeatureDiscovery;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.stored.Stored;
import dev.gpunode.core.stored.StoredFormat;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;

/**
 * The GPU labels that the operator has set on a Node. The record is stored in the same patch as the labels.
 *
 * @param labels each key with the value that the operator gave it
 * @param models the device IDs of the GPUs that the node had then
 */
public record OwnLabels(Map<String, String> labels, List<DeviceId> models) {
    static final OwnLabels NONE = new OwnLabels(Map.of(), List.of());

    private static final StoredFormat<OwnLabels> FORMAT = new StoredFormat<>(OwnLabels.class, List.of());

    /** NVIDIA's GPU Operator sets one of these labels on each of its nodes, and gpunode sets none of them. */
    private static final List<String> GPU_OPERATOR_LABELS = Stream.of(
                    "operator-validator", "sandbox-validator", "dra-validator")
            .map(name -> DeployLabels.PREFIX + name)
            .toList();

    static Stored<OwnLabels> recordedOn(NodeView node) {
        return FORMAT.read(node.annotations().get(WellKnownKeys.LABELS));
    }

    /** Adds to a change the removal of the operator's GPU labels and of their record. */
    public static NodeChange removeFrom(NodeView node, NodeChange base) {
        var change = base.annotate(WellKnownKeys.LABELS, null);
        for (var key :
                recordedOn(node).readable().orElse(NONE).stillOwnedOn(node).keySet()) {
            change = change.label(key, null);
        }
        return change;
    }

    /** A label stops being the operator's when someone else changes its value, or when NFD or GPU Operator relies on it. */
    Map<String, String> stillOwnedOn(NodeView node) {
        var owned = new TreeMap<>(labels);
        owned.entrySet()
                .removeIf(label ->
                        !isGpuLabel(label.getKey()) || !node.labels().entrySet().contains(label));
        owned.keySet().removeAll(NodeFeatureDiscovery.nvidiaLabelsOn(node));
        if (GPU_OPERATOR_LABELS.stream().anyMatch(node.labels()::containsKey)) {
            // GPU Operator's driver pods select on this label, so even a short absence could unload a driver.
            owned.remove(WellKnownKeys.GPU_PRESENT);
        }
        return owned;
    }

    static boolean isGpuLabel(String key) {
        return key.equals(WellKnownKeys.GPU_PRESENT) || GfdLabels.isKey(key);
    }

    NodeChange storeWith(NodeChange change) {
        return change.annotate(WellKnownKeys.LABELS, labels.isEmpty() ? null : FORMAT.write(this));
    }
}
