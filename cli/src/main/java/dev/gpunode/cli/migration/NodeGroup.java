package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.policy.NodeSelector;
import dev.gpunode.api.policy.NodeSelector.Requirement;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The nodes that have the same driver and the same configuration of the device plugin. Each MIG or vGPU configuration
 * divides a group further.
 *
 * @param suffix the end of the names of the group's policies
 * @param priority decides between groups that select the same node. It is even, so that MIG policies can add one
 * @param fields the fields that the group's policies share
 */
record NodeGroup(
        String suffix,
        List<Requirement> nodes,
        int priority,
        ObjectNode fields,
        @Nullable PluginConfig plugin) {
    static NodeGroup ofAllNodes(ObjectNode fields) {
        return new NodeGroup("", List.of(), 0, fields, null);
    }

    boolean selects(Map<String, String> labels) {
        return NodeSelector.ofLabels(Map.of(), nodes).selects(labels);
    }
}
