package dev.gpunode.operator.cluster;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import dev.gpunode.api.Condition;
import dev.gpunode.core.cluster.NodeView;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.ObjectMeta;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.dsl.base.PatchContext;
import io.fabric8.kubernetes.client.dsl.base.PatchType;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Writes to the status of a Node. A strategic merge patch leaves the conditions of the kubelet as they are. */
public final class NodeStatusPatches {
    private NodeStatusPatches() {}

    /** Writes the condition GpuHealthy, or removes it if it is null. The patch is conditional on the version of the Node. */
    public static Node setGpuHealthy(KubernetesClient client, NodeView node, @Nullable Condition condition) {
        var entry = condition == null
                ? Map.of("type", Condition.GPU_HEALTHY, "$patch", "delete")
                : Map.of(
                        "type",
                        condition.type(),
                        "status",
                        condition.status(),
                        "reason",
                        condition.reason(),
                        "message",
                        condition.message(),
                        "lastTransitionTime",
                        condition.lastTransitionTime().toString());
        return patchStatus(client, node, Map.of("conditions", List.of(entry)));
    }

    static Node removeResource(KubernetesClient client, NodeView node, String resource) {
        var removal = JsonNodeFactory.instance.objectNode().putNull(resource);
        return patchStatus(client, node, Map.of("capacity", removal, "allocatable", removal));
    }

    private static Node patchStatus(KubernetesClient client, NodeView node, Map<String, ?> status) {
        var patch = Map.of("metadata", Map.of("resourceVersion", node.resourceVersion()), "status", status);
        // With only a name, fabric8 would first fetch the Node.
        var named = new Node();
        named.setMetadata(new ObjectMeta());
        named.getMetadata().setName(node.name());
        return client.nodes()
                .resource(named)
                .subresource("status")
                .patch(
                        PatchContext.of(PatchType.STRATEGIC_MERGE),
                        client.getKubernetesSerialization().asJson(patch));
    }
}
