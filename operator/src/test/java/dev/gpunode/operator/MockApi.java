package dev.gpunode.operator;

import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.operator.cluster.Fabric8ClusterClient;
import dev.gpunode.operator.operands.ImageRegistryOverride;
import dev.gpunode.operator.operands.OperandPods;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.client.Config;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.dsl.base.CustomResourceDefinitionContext;
import io.fabric8.kubernetes.client.server.mock.KubernetesCrudDispatcher;
import io.fabric8.kubernetes.client.server.mock.KubernetesMockServer;
import io.fabric8.mockwebserver.Context;
import io.fabric8.mockwebserver.MockWebServer;
import io.fabric8.mockwebserver.http.Dispatcher;
import io.fabric8.mockwebserver.http.MockResponse;
import io.fabric8.mockwebserver.http.RecordedRequest;
import java.net.InetAddress;
import java.time.Clock;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** A mock API server on the loopback interface, with a client that is configured like the operator's. */
public final class MockApi implements AfterEachCallback {
    public static final OperandPods PODS = new OperandPods("gpunode", new ImageRegistryOverride("", List.of()));

    public final KubernetesMockServer server;
    public final KubernetesClient client;

    private MockApi(KubernetesMockServer server) {
        this.server = server;
        server.init(InetAddress.getLoopbackAddress(), 0);
        var config = Config.empty();
        config.setMasterUrl(server.url("/"));
        config.setRequestRetryBackoffLimit(0);
        client = ApiClients.builder(config)
                .withKubernetesSerialization(ApiClients.serialization())
                .build();
    }

    /** This server gives only the answers that the test sets up, and 404 otherwise. */
    public static MockApi scripted() {
        return new MockApi(new KubernetesMockServer(false));
    }

    /** This server stores objects. */
    public static MockApi storing() {
        var kinds = Stream.of(GpuNode.class, GpuNodePolicy.class)
                .map(CustomResourceDefinitionContext::fromCustomResourceType)
                .toList();
        return new MockApi(new KubernetesMockServer(
                new Context(), new MockWebServer(), new HashMap<>(), new KubernetesCrudDispatcher(kinds), false));
    }

    /** This server answers each request with the JSON that the function returns for its method and path, or with 404 for null. */
    public static MockApi answering(UnaryOperator<String> answers) {
        var dispatcher = new Dispatcher() {
            @Override
            public MockResponse dispatch(RecordedRequest request) {
                var body = answers.apply(request.getMethod() + " " + request.getPath());
                return body == null
                        ? new MockResponse().setResponseCode(404)
                        : new MockResponse().setResponseCode(200).setBody(body);
            }
        };
        return new MockApi(
                new KubernetesMockServer(new Context(), new MockWebServer(), new HashMap<>(), dispatcher, false));
    }

    public Fabric8ClusterClient cluster() {
        return new Fabric8ClusterClient(client, client, PODS, Clock.systemUTC());
    }

    public HasMetadata create(String yaml) {
        return client.resource(yaml).create();
    }

    /** Returns each request since the last call, as its method, path and body. A storing server does not keep the body. */
    public List<String> requests() throws InterruptedException {
        var requests = new ArrayList<String>();
        for (var next = server.takeRequest(0, TimeUnit.SECONDS);
                next != null;
                next = server.takeRequest(0, TimeUnit.SECONDS)) {
            requests.add(next.getMethod() + " " + next.getPath() + " " + next.getUtf8Body());
        }
        return requests;
    }

    @Override
    public void afterEach(ExtensionContext context) {
        client.close();
        server.destroy();
    }
}
