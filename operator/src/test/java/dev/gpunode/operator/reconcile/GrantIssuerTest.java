package dev.gpunode.operator.reconcile;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.api.node.GpuNode;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.prepare.TrustedSettings;
import dev.gpunode.operator.MockApi;
import dev.gpunode.runtime.kubernetes.Pages;
import io.fabric8.kubernetes.client.KubernetesClientException;
import io.fabric8.kubernetes.client.server.mock.KubernetesMockServer;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The budget must hold when the cache lags behind or a reply is lost. */
class GrantIssuerTest {
    private static final String GPU_NODES = "/apis/gpunode.dev/v1alpha1/gpunodes/";

    @RegisterExtension
    final MockApi api = MockApi.scripted();

    private final KubernetesMockServer server = api.server;
    private final FleetCache cache = Caches.silent();

    private GrantIssuer issuer() {
        var cluster = api.cluster();
        var daemonSets = new OperandDaemonSets(cache, cluster, MockApi.PODS, List::of, new TrustedSettings(List::of));
        return new GrantIssuer(
                cache, cluster, new NodePreparer(cache, cluster, MockApi.PODS, daemonSets), () -> "g1", null);
    }

    private void listLive(GpuNode... items) {
        server.expect()
                .get()
                .withPath(GPU_NODES.replaceAll("/$", "?limit=" + Pages.SIZE))
                .andReturn(200, Map.of("items", List.of(items)))
                .always();
    }

    @Test
    void aNewLeaderCountsAGrantThatItsCacheHasMissed() throws InterruptedException {
        var policy = TestNode.policy("1");
        var first = new TestNode("a", policy);
        var other = new TestNode("b", policy);
        Caches.put(cache, first, other);
        other.granted().version++;
        listLive(first.member().gpuNode(), other.member().gpuNode());
        server.expect()
                .put()
                .withPath(GPU_NODES + "a")
                .andReturn(200, first.member().gpuNode())
                .always();

        issuer().answerRequests(policy, TestNode.NOW);
        assertThat(server.getLastRequest().getUtf8Body())
                .contains("WaitingForBudget")
                .doesNotContain("\"grant\"");
    }

    @Test
    void aGrantWhoseReplyWasLostStillHoldsItsSlot() throws InterruptedException {
        var policy = TestNode.policy("1");
        var first = new TestNode("b", policy);
        var late = new TestNode("a", policy);
        var issuer = issuer();
        listLive();
        server.expect().put().withPath(GPU_NODES + "b").andReturn(504, "").once();
        server.expect().put().withPath(GPU_NODES + "b").andReturn(409, "").always();
        server.expect()
                .put()
                .withPath(GPU_NODES + "a")
                .andReturn(200, late.member().gpuNode())
                .always();

        Caches.put(cache, first);
        assertThatThrownBy(() -> issuer.answerRequests(policy, TestNode.NOW))
                .isInstanceOf(KubernetesClientException.class);
        Caches.put(cache, late, first);
        issuer.answerRequests(policy, TestNode.NOW);
        assertThat(server.getLastRequest().getUtf8Body())
                .contains("WaitingForBudget")
                .doesNotContain("\"grant\"");

        first.converged = true;
        first.version++;
        Caches.put(cache, late, first);
        issuer.answerRequests(policy, TestNode.NOW);
        assertThat(server.getLastRequest().getUtf8Body()).contains("\"grant\"");
    }
}
