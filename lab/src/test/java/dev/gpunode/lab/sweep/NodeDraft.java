package dev.gpunode.lab.sweep;

import dev.gpunode.api.Condition;
import dev.gpunode.core.cluster.DraPool;
import dev.gpunode.core.cluster.NodeView;
import io.fabric8.kubernetes.api.model.Taint;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;

/** The next version of a Node, while a write changes some of its fields. */
final class NodeDraft {
    Map<String, String> labels;
    Map<String, String> annotations;
    List<Taint> taints;
    String bootId;
    boolean ready;
    Map<String, Long> allocatable;
    Map<String, Long> capacity;
    Condition gpuHealthy;

    private NodeDraft(NodeView node) {
        labels = node.labels();
        annotations = node.annotations();
        taints = node.taints();
        bootId = node.bootId();
        ready = node.ready();
        allocatable = node.gpuResources();
        capacity = node.gpuCapacity();
        gpuHealthy = node.gpuHealthy();
    }

    static NodeView registered(String name, String version, Map<String, String> labels, String bootId, String runtime) {
        return new NodeView(
                name,
                "node-" + version,
                version,
                new TreeMap<>(labels),
                new TreeMap<>(),
                List.of(),
                bootId,
                true,
                runtime,
                Map.of(),
                List.of(),
                Map.of(),
                Map.of(),
                null,
                new DraPool.Unread());
    }

    static NodeView next(NodeView node, String version, Consumer<NodeDraft> edit) {
        var draft = new NodeDraft(node);
        edit.accept(draft);
        return new NodeView(
                node.name(),
                node.uid(),
                version,
                draft.labels,
                draft.annotations,
                draft.taints,
                draft.bootId,
                draft.ready,
                node.runtime(),
                draft.allocatable,
                List.of(),
                draft.capacity,
                Map.of(),
                draft.gpuHealthy,
                node.dra());
    }
}
