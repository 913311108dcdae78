package dev.gpunode.core.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class NodeViewTest {
    private static NodeView view(int version, String status) {
        var yaml = "metadata: {name: n, uid: u, resourceVersion: '%d'}\nstatus: {%s}".formatted(version, status);
        return NodeView.of(new KubernetesSerialization().unmarshal(yaml, Node.class));
    }

    @Test
    void sortsResourcesIntoGpusAndPossibleGpus() {
        var node = view(1, """
                capacity: {nvidia.com/gpu: "4"}, runtimeHandlers: [{name: runc}, {name: nvidia}],
                allocatable: {cpu: "8", nvidia.com/gpu: "3", nvidia.com/mig-1g.10gb: "0", example.com/card: "2", rdma/hca: "1"}""");
        assertThat(node.gpuResources()).isEqualTo(Map.of("nvidia.com/gpu", 3L));
        assertThat(node.gpuCapacity()).isEqualTo(Map.of("nvidia.com/gpu", 4L));
        assertThat(node.otherResources()).isEqualTo(Map.of("example.com/card", 2L));
        assertThat(node.runtimeHandlers()).containsExactly("nvidia", "runc");
    }

    @Test
    void aHeartbeatIsNoDifference() {
        var ready = "conditions: [{type: Ready, status: '%s', lastHeartbeatTime: '2026-01-01T00:00:0%dZ'}]";
        var before = view(1, ready.formatted("True", 1));
        assertThat(before.differsFrom(view(2, ready.formatted("True", 2)))).isFalse();
        assertThat(before.differsFrom(view(2, ready.formatted("Unknown", 2)))).isTrue();
    }

    @Test
    void aPatchIsConditionalOnTheVersionThatWasRead() {
        var change = NodeChange.NONE.label("a", "1").annotate("b", null).withTaints(List.of());
        assertThat(change.asPatchOn(view(7, ""))).isEqualTo("""
                {"metadata":{"resourceVersion":"7","labels":{"a":"1"},"annotations":{"b":null}},"spec":{"taints":[]}}""");
    }
}
