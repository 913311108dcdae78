package dev.gpunode.operator.cluster;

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

/** Writes gpunode's condition of a Node. A strategic merge patch leaves the conditions of the kubelet as they are. */
public final class NodeConditions {
    private NodeConditions() {}

    /** Removes the condition if it is null. The patch is conditional on the version of the Node. */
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
        var patch = Map.of(
                "metadata",
                Map.of("resourceVersion", node.resourceVersion()),
                "status",
                Map.of("conditions", List.of(entry)));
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
