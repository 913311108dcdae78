package dev.gpunode.operator.reconcile;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.entry;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.prepare.TrustedSettings;
import dev.gpunode.operator.cluster.EventRecorder;
import dev.gpunode.operator.cluster.Evictions;
import dev.gpunode.operator.cluster.Fabric8ClusterClient;
import dev.gpunode.operator.operands.ImageRegistryOverride;
import dev.gpunode.operator.operands.OperandPods;
import io.fabric8.kubernetes.api.model.StatusBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import io.fabric8.kubernetes.client.server.mock.KubernetesMockServer;
import java.net.InetAddress;
import java.time.Clock;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Answers that a real API server gives only at a bad moment. */
class ScriptedErrorsTest {
    private static final String GPU_NODES = "/apis/gpunode.dev/v1alpha1/gpunodes/";

    private final KubernetesMockServer server = new KubernetesMockServer(false);
    private final FleetCache cache = Caches.silent();
    private KubernetesClient client;

    @BeforeEach
    void start() {
        server.init(InetAddress.getLoopbackAddress(), 0);
        client = server.createClient(builder ->
                builder.editOrNewConfig().withRequestRetryBackoffLimit(0).endConfig());
    }

    @AfterEach
    void stop() {
        client.close();
        server.destroy();
    }

    private GrantIssuer granter() {
        var pods = new OperandPods("gpunode", new ImageRegistryOverride("", List.of()));
        var cluster = new Fabric8ClusterClient(client, client, null, pods, Clock.systemUTC());
        return new GrantIssuer(
                cache,
                cluster,
                new NodePreparer(
                        cache,
                        cluster,
                        pods,
                        new OperandDaemonSets(
                                cache,
                                cluster,
                                pods,
                                new RevisionStore(cache, cluster, pods.namespace()),
                                new TrustedSettings(List::of))),
                () -> "g1");
    }

    private void listLive(GpuNode... items) {
        server.expect()
                .get()
                .withPath(GPU_NODES.replaceAll("/$", "?limit=" + Fabric8ClusterClient.PAGE))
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

        granter().serve(policy, TestNode.NOW);
        assertThat(server.getLastRequest().getUtf8Body())
                .contains("WaitingForBudget")
                .doesNotContain("\"grant\"");
    }

    @Test
    void aGrantWhoseReplyWasLostStillHoldsItsSlot() throws InterruptedException {
        var policy = TestNode.policy("1");
        var first = new TestNode("b", policy);
        var late = new TestNode("a", policy);
        var granter = granter();
        listLive();
        server.expect().put().withPath(GPU_NODES + "b").andReturn(504, "").once();
        server.expect().put().withPath(GPU_NODES + "b").andReturn(409, "").always();
        server.expect()
                .put()
                .withPath(GPU_NODES + "a")
                .andReturn(200, late.member().gpuNode())
                .always();

        Caches.put(cache, first);
        assertThatThrownBy(() -> granter.serve(policy, TestNode.NOW)).isInstanceOf(KubernetesClientException.class);
        Caches.put(cache, late, first);
        granter.serve(policy, TestNode.NOW);
        assertThat(server.getLastRequest().getUtf8Body())
                .contains("WaitingForBudget")
                .doesNotContain("\"grant\"");

        first.converged = true;
        first.version++;
        Caches.put(cache, late, first);
        granter.serve(policy, TestNode.NOW);
        assertThat(server.getLastRequest().getUtf8Body()).contains("\"grant\"");
    }

    @Test
    void reportsEachRefusedEvictionAndTakesAMissingPodAsGone() {
        var refusal = new StatusBuilder()
                .withCode(500)
                .withMessage("This pod has more than one PodDisruptionBudget")
                .build();
        server.expect()
                .post()
                .withPath("/api/v1/namespaces/ns/pods/held/eviction")
                .andReturn(500, refusal)
                .always();
        var pods = Stream.of("held", "gone")
                .map(name ->
                        new PodView("ns", name, name, PodView.Use.GPU_POD, Set.of(), false, false, List.of(), null))
                .toList();
        assertThat(new Evictions(client, new EventRecorder(client, Clock.systemUTC())).evict("n", pods))
                .containsOnly(entry("held", refusal.getMessage()));
    }
}
