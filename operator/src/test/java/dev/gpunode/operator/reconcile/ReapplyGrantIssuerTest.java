package dev.gpunode.operator.reconcile;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.policy.Budget;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.TestPods;
import dev.gpunode.core.input.PolicyFile;
import dev.gpunode.core.prepare.TrustedSettings;
import dev.gpunode.operator.MockApi;
import dev.gpunode.runtime.kubernetes.Pages;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** A node that has no policy shares a fleet's budget of one with a node that has a policy. */
class ReapplyGrantIssuerTest {
    private static final String GPU_NODES = "/apis/gpunode.dev/v1alpha1/gpunodes";
    private static final String GRANT = "\"grant\":";

    @RegisterExtension
    final MockApi api = MockApi.scripted();

    private final GpuNodePolicy policy = PolicyFile.parse("""
            {apiVersion: gpunode.dev/v1alpha1, kind: GpuNodePolicy, metadata: {name: p, generation: 1},
             spec: {nodeSelector: {matchLabels: {pool: a}}, workload: Passthrough}}""".getBytes(StandardCharsets.UTF_8));
    private final TestNode selected = new TestNode("selected", policy);
    private final TestNode unselected = new TestNode("unselected", policy);
    private final FleetCache cache = Caches.silent();
    private final GrantIssuer grants;
    private final ReapplyGrantIssuer issuer;

    ReapplyGrantIssuerTest() {
        var cluster = api.cluster();
        var daemonSets = new OperandDaemonSets(cache, cluster, MockApi.PODS, List::of, new TrustedSettings(List::of));
        grants = new GrantIssuer(
                cache, cluster, new NodePreparer(cache, cluster, MockApi.PODS, daemonSets), () -> "g1", Budget.of(1));
        issuer = new ReapplyGrantIssuer(cache, cluster, new RevisionStore(cache, cluster, "ns"), grants, () -> "g2");

        selected.labels.put("pool", "a");
        var applied = TestNode.target(unselected.spec.assignment());
        var request = unselected.request();
        unselected.spec = GpuNodeSpec.UNASSIGNED;
        unselected.report = report -> report.applied(applied).request(request);
        cache.putPod("agent", new FleetCache.PlacedPod(unselected.name, TestPods.systemPod("agent"), true));
        api.server
                .expect()
                .get()
                .withPath(GPU_NODES + "?limit=" + Pages.SIZE)
                .andReturn(200, Map.of("items", List.of()))
                .always();
    }

    private void answerNextWrite(TestNode node, int status) {
        api.server
                .expect()
                .put()
                .withPath(GPU_NODES + "/" + node.name)
                .andReturn(status, node.member().gpuNode())
                .once();
    }

    /** Returns the GpuNode that is written for the node without a policy. */
    private String answer(int status) throws InterruptedException {
        answerNextWrite(unselected, status);
        Caches.put(cache, selected, unselected);
        issuer.answerRequest(unselected.name, TestNode.NOW);
        return api.server.getLastRequest().getUtf8Body();
    }

    @Test
    void aNodeWithoutAPolicyWaitsWhileAnotherNodeHasTheSlot() throws InterruptedException {
        var idle = selected.spec;
        selected.granted();
        assertThat(answer(200)).contains("fleet.maxUnavailable").doesNotContain(GRANT);

        selected.spec = idle;
        assertThat(answer(200)).contains(GRANT);
    }

    @Test
    void aNodeThatIsDownNeedsNoFreeSlot() throws InterruptedException {
        selected.ready = false;
        assertThat(answer(200)).doesNotContain(GRANT);

        unselected.halfChanged = true;
        assertThat(answer(200)).contains(GRANT);
    }

    @Test
    void aNodeDoesNotWaitForItsOwnGrantWhoseReplyWasLost() throws InterruptedException {
        assertThatThrownBy(() -> answer(504)).isInstanceOf(KubernetesClientException.class);
        assertThat(answer(200)).contains(GRANT);
    }

    @Test
    void aGrantHoldsBackThePoliciesBeforeTheCacheShowsIt() throws InterruptedException {
        assertThat(answer(200)).contains(GRANT);

        answerNextWrite(selected, 200);
        grants.answerRequests(policy, TestNode.NOW);
        assertThat(api.server.getLastRequest().getUtf8Body())
                .contains("fleet.maxUnavailable")
                .doesNotContain(GRANT);
    }
}
