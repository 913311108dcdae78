package dev.gpunode.operator.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.gpunode.api.Condition;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.operator.MockApi;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.api.model.Node;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class NodeStatusPatchesTest {
    private static final String PATH = "/api/v1/nodes/n/status";

    @RegisterExtension
    final MockApi api = MockApi.scripted();

    private final NodeView node =
            new TestNode("n", TestNode.policy("1")).member().node();

    /** Returns the body of the only request, which must be a strategic merge patch of the Node's status. */
    private JsonNode patchFor(Condition condition) throws Exception {
        api.server.expect().patch().withPath(PATH).andReturn(200, new Node()).once();
        NodeStatusPatches.setGpuHealthy(api.client, node, condition);
        var request = api.server.takeRequest();
        assertThat(api.server.getRequestCount()).isOne();
        assertThat(request.getHeader("Content-Type")).startsWith("application/strategic-merge-patch+json");
        return new ObjectMapper().readTree(request.getUtf8Body());
    }

    @Test
    void onlyOurConditionIsWrittenAndOnlyOnTheVersionThatWasRead() throws Exception {
        var condition = new Condition(Condition.GPU_HEALTHY, "False", "GpuUnhealthy", "A \"fault\".", 7, TestNode.NOW);

        assertThat(patchFor(condition)).isEqualTo(new ObjectMapper().readTree("""
        {"metadata": {"resourceVersion": "1"},
         "status": {"conditions": [{"type": "GpuHealthy", "status": "False", "reason": "GpuUnhealthy",
           "message": "A \\"fault\\".", "lastTransitionTime": "2026-01-01T00:00:00Z"}]}}
        """));
    }

    @Test
    void removingTheConditionLeavesTheOthers() throws Exception {
        assertThat(patchFor(null).at("/status/conditions")).isEqualTo(new ObjectMapper().readTree("""
        [{"type": "GpuHealthy", "$patch": "delete"}]
        """));
    }

    @Test
    void aStaleWriteIsNoError() {
        api.server.expect().patch().withPath(PATH).andReturn(409, "").always();

        assertThat(ApiClients.writeUnlessStale(() -> NodeStatusPatches.setGpuHealthy(api.client, node, null)))
                .isFalse();
    }
}
