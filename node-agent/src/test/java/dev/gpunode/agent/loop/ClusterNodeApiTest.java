package dev.gpunode.agent.loop;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.core.TestApi;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.input.BadInputException;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.api.model.NodeBuilder;
import io.fabric8.kubernetes.api.model.ObjectMetaBuilder;
import io.fabric8.kubernetes.api.model.StatusBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import io.fabric8.kubernetes.client.dsl.base.CustomResourceDefinitionContext;
import io.fabric8.kubernetes.client.server.mock.EnableKubernetesMockClient;
import io.fabric8.kubernetes.client.server.mock.KubernetesMockServer;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

@EnableKubernetesMockClient(crud = true, https = false)
class ClusterNodeApiTest {
    private final AtomicInteger wakeUps = new AtomicInteger();
    KubernetesMockServer server;
    KubernetesClient client;
    private ClusterNodeApi api;

    @BeforeEach
    void createTheNode() {
        client.resource(new NodeBuilder()
                        .withNewMetadata()
                        .withName("n")
                        .addToLabels("a", "1")
                        .endMetadata()
                        .build())
                .create();
        api = new ClusterNodeApi(client, "n");
    }

    @AfterEach
    void close() {
        api.close();
    }

    private GpuNode createGpuNode() {
        var gpuNode = new GpuNode();
        gpuNode.setMetadata(new ObjectMetaBuilder().withName("n").build());
        return client.resource(gpuNode).create();
    }

    @Test
    void theCacheFollowsTheNodeAndTheGpuNodeWithoutRequests() {
        assertThat(api.cached()).isEmpty();
        api.watch(wakeUps::incrementAndGet);
        assertThat(api.cached().orElseThrow().spec()).isEqualTo(GpuNodeSpec.UNASSIGNED);
        await().until(() -> wakeUps.get() == 1);

        createGpuNode();
        api.patch(api.live().orElseThrow().node(), NodeChange.NONE.label("a", "2"));

        await().until(() -> wakeUps.get() == 3);
        int requests = server.getRequestCount();
        assertThat(api.cached().orElseThrow().gpuNode()).isNotNull();
        assertThat(api.cached().orElseThrow().node().labels()).containsEntry("a", "2");
        assertThat(server.getRequestCount()).isEqualTo(requests);
    }

    @Test
    void aPatchOnANodeThatHasChangedIsAConflict() {
        var read = api.live().orElseThrow().node();
        api.patch(read, NodeChange.NONE.label("b", "first"));

        assertThatThrownBy(() -> api.patch(read, NodeChange.NONE.label("b", "second")))
                .isInstanceOfSatisfying(
                        KubernetesClientException.class,
                        e -> assertThat(ApiClients.isConflict(e)).isTrue());
        assertThat(api.live().orElseThrow().node().labels()).containsEntry("b", "first");
    }

    @Test
    void aDryRunIsSentAsOne() throws InterruptedException {
        api.dryRun(api.live().orElseThrow().node(), NodeChange.NONE.label("a", "2"));

        var request = server.getLastRequest();
        assertThat(request.getMethod()).isEqualTo("PATCH");
        assertThat(request.getPath()).isEqualTo("/api/v1/nodes/n?dryRun=All");
    }

    @Test
    void onlyThePodsOfThisNodeAreListed() throws InterruptedException {
        api.livePods();

        assertThat(server.getLastRequest().getPath()).isEqualTo("/api/v1/pods?fieldSelector=spec.nodeName%3Dn");
    }

    @Test
    void aReportIsWrittenOnlyToTheVersionThatWasRead() throws InterruptedException {
        server.expectCustomResource(CustomResourceDefinitionContext.fromCustomResourceType(GpuNode.class));
        var read = createGpuNode();
        var reported = read.with(
                read.getSpec(),
                read.getStatus().withReport(TestApi.report().summary("2x").build()));

        api.updateStatus(reported);

        assertThat(api.live().orElseThrow().published().summary()).isEqualTo("2x");

        // The mock does not compare versions for a status, so the conflict is scripted and the version is read from the
        // request.
        server.expect()
                .put()
                .withPath("/apis/gpunode.dev/v1alpha1/gpunodes/n/status")
                .andReturn(409, new StatusBuilder().withCode(409).build())
                .once();
        assertThatThrownBy(() -> api.updateStatus(reported))
                .isInstanceOfSatisfying(
                        KubernetesClientException.class,
                        e -> assertThat(ApiClients.isConflict(e)).isTrue());
        assertThat(server.getLastRequest().getUtf8Body())
                .contains("\"resourceVersion\":\"" + read.getMetadata().getResourceVersion() + "\"");
    }

    @Test
    void anUnknownNodeNameIsBadInput() {
        try (var other = new ClusterNodeApi(client, "typo")) {
            assertThat(other.live()).isEmpty();
            assertThatThrownBy(() -> other.watch(() -> {}))
                    .isInstanceOf(BadInputException.class)
                    .hasMessageContaining("--node");
        }
    }

    @Test
    void aRefusedRequestAtTheStartNamesTheRemedy() {
        server.expect()
                .get()
                .withPath("/api/v1/nodes/secret")
                .andReturn(
                        403,
                        new StatusBuilder()
                                .withCode(403)
                                .withMessage("forbidden")
                                .build())
                .always();

        try (var refused = new ClusterNodeApi(client, "secret")) {
            assertThatThrownBy(() -> refused.watch(() -> {})).hasMessageContainingAll("forbidden", "KUBECONFIG");
        }
    }
}
