package dev.gpunode.lab.simulator.kubelet;

import dev.gpunode.lab.simulator.host.Allocatable;
import dev.gpunode.lab.simulator.host.Gpu;
import java.util.List;
import java.util.Map;

/**
 * A device that a DRA driver publishes.
 *
 * @param attributes as in a ResourceSlice, where each is a map from its type to its value
 * @param memory a quantity
 */
public record DraDevice(
        String name, Allocatable device, Gpu gpu, Map<String, Map<String, String>> attributes, String memory) {
    public static final String DRIVER = "gpu.nvidia.com";

    /** The spec of a node's only ResourceSlice. A pool that one update can change keeps its generation (syncPool in k8s.io/dynamic-resource-allocation). */
    public static Map<String, Object> sliceSpec(String node, List<DraDevice> devices) {
        var listed = devices.stream()
                .map(each -> Map.of(
                        "name",
                        each.name,
                        "attributes",
                        each.attributes,
                        "capacity",
                        Map.of("memory", Map.of("value", each.memory))));
        return Map.of(
                "driver",
                DRIVER,
                "nodeName",
                node,
                "pool",
                Map.of("name", node, "generation", 1, "resourceSliceCount", 1),
                "devices",
                listed.toList());
    }
}
