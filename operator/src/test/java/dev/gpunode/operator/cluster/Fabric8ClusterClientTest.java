package dev.gpunode.operator.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.entry;
import static org.assertj.core.api.Assertions.tuple;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.GpuNodeStatus;
import dev.gpunode.core.TestApi;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.TestPods;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.prepare.StartingPod;
import dev.gpunode.operator.MockApi;
import dev.gpunode.operator.reconcile.ClusterClient;
import dev.gpunode.operator.reconcile.OperandDaemonSet;
import dev.gpunode.runtime.ApiClients;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class Fabric8ClusterClientTest {
    @RegisterExtension
    final MockApi api = MockApi.storing();

    @RegisterExtension
    final MockApi scripted = MockApi.scripted();

    private final ClusterClient cluster = api.cluster();

    private NodeView node() {
        api.create("apiVersion: v1\nkind: Node\nmetadata: {name: n, labels: {pool: a}}");
        return cluster.node("n").orElseThrow();
    }

    private static GpuNodeStatus status(Reason reason) {
        var ready = new Condition(Condition.READY, "False", reason.toString(), "Why.", 1, TestNode.NOW);
        return TestApi.status(1, List.of(ready), TestNode.NOW, null);
    }

    @Test
    void aGpuNodeBelongsToItsNodeAndAStaleWriteIsRefused() {
        var node = node();
        var first = cluster.writeSpec(node, null, GpuNodeSpec.assigned("a", null));
        cluster.writeSpec(node, first, GpuNodeSpec.assigned("b", null));

        assertThat(ApiClients.writeUnlessStale(() -> cluster.writeSpec(node, first, GpuNodeSpec.assigned("c", null))))
                .isFalse();
        assertThat(cluster.gpuNode("n").getSpec().policy()).isEqualTo("b");
        assertThat(first.getMetadata().getOwnerReferences())
                .extracting("kind", "uid")
                .containsExactly(tuple("Node", node.uid()));
    }

    @Test
    void aPatchOfANodeIsConditional() throws InterruptedException {
        var node = node();

        cluster.patch(node, NodeChange.NONE.label("pool", "b"));

        ApiClients.writeUnlessStale(() -> scripted.cluster().patch(node, NodeChange.NONE.label("pool", "b")));
        assertThat(scripted.requests())
                .last()
                .asString()
                .contains("PATCH", "\"resourceVersion\":\"" + node.resourceVersion());
        assertThat(cluster.hasNodeLabelled("pool", "b")).isTrue();
        assertThat(cluster.hasNodeLabelled("pool", "a")).isFalse();
    }

    @Test
    void onlyANewReasonIsRecordedAsAnEvent() {
        var gpuNode = cluster.writeSpec(node(), null, GpuNodeSpec.UNASSIGNED);

        for (var reason :
                List.of(Reason.WAITING_FOR_AGENT, Reason.TRANSITIONING, Reason.TRANSITIONING, Reason.AGENT_LOST)) {
            gpuNode = cluster.writeStatus(gpuNode, status(reason));
        }

        assertThat(api.client.v1().events().inNamespace("default").list().getItems())
                .extracting("reason", "type")
                .containsExactlyInAnyOrder(tuple("Transitioning", "Normal"), tuple("AgentLost", "Warning"));
    }

    @Test
    void gpuNodesAreListedInPages() {
        var path = "/apis/gpunode.dev/v1alpha1/gpunodes?";
        var policy = TestNode.policy("1");
        var first = Map.of(
                "metadata",
                Map.of("continue", "next"),
                "items",
                List.of(new TestNode("a", policy).member().gpuNode()));
        var last = Map.of("items", List.of(new TestNode("b", policy).member().gpuNode()));
        scripted.server
                .expect()
                .withPath(path + "limit=200")
                .andReturn(200, first)
                .once();
        scripted.server
                .expect()
                .withPath(path + "continue=next&limit=200")
                .andReturn(200, last)
                .once();

        assertThat(scripted.cluster().gpuNodeVersions()).containsOnly(entry("a", "1"), entry("b", "1"));
    }

    @Test
    void deletionsCarryTheirPreconditions() throws InterruptedException {
        var set = new OperandDaemonSet("set", "7", OperandKind.DRIVER, "r", "", true, false, null, List.of());
        var pod = new StartingPod("pull", "u1", "n", true, TestNode.NOW, List.of(), null);

        ApiClients.writeUnlessStale(() -> scripted.cluster().delete(set));
        ApiClients.writeUnlessStale(() -> scripted.cluster().delete(pod));

        assertThat(scripted.requests())
                .satisfiesExactly(
                        first -> assertThat(first)
                                .contains(
                                        "DELETE /apis/apps/v1/namespaces/gpunode/daemonsets/set",
                                        "\"resourceVersion\":\"7\"",
                                        "Orphan"),
                        second -> assertThat(second)
                                .contains("DELETE /api/v1/namespaces/gpunode/pods/pull", "\"uid\":\"u1\""));
    }

    @Test
    void onlyAPodInTheOperatorsNamespaceIsDeletedByForce() throws InterruptedException {
        var own = TestPods.pod("check").namespace(MockApi.PODS.namespace()).build();

        scripted.server
                .expect()
                .delete()
                .withPath("/api/v1/namespaces/gpunode/pods/check")
                .andReturn(200, "{}")
                .once();

        scripted.cluster().forceDelete("n", TestPods.job("check"));
        scripted.cluster().forceDelete("n", own);

        assertThat(scripted.requests())
                .singleElement()
                .asString()
                .startsWith("DELETE /api/v1/namespaces/gpunode/pods/check ")
                .contains("\"gracePeriodSeconds\":0", "\"uid\":\"check\"");
    }
}
