package dev.gpunode.cli;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.input.JsonDocuments;
import dev.gpunode.runtime.Program;
import io.fabric8.kubernetes.api.model.ObjectMeta;
import io.fabric8.kubernetes.api.model.Status;
import io.fabric8.kubernetes.api.model.StatusBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.VersionInfo;
import io.fabric8.kubernetes.client.server.mock.KubernetesMixedDispatcher;
import io.fabric8.kubernetes.client.server.mock.KubernetesMockServer;
import io.fabric8.mockwebserver.Context;
import io.fabric8.mockwebserver.MockWebServer;
import io.fabric8.mockwebserver.ServerRequest;
import io.fabric8.mockwebserver.ServerResponse;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Queue;
import java.util.stream.Stream;

/** A fabric8 mock API server on loopback, and a way to run the plugin against it. */
final class MockCluster implements AutoCloseable {
    record Run(int status, String out, String err) {
        JsonNode json() {
            return JsonDocuments.parse(out).get(0);
        }
    }

    final KubernetesMockServer server;
    final KubernetesClient client;
    private final Path kubeconfig;

    MockCluster(Path directory) throws IOException {
        var responses = new HashMap<ServerRequest, Queue<ServerResponse>>();
        server = new KubernetesMockServer(
                new Context(), new MockWebServer(), responses, new KubernetesMixedDispatcher(responses), false);
        server.setVersionInfo(
                new VersionInfo.Builder().withGitVersion("v1.34.0").build());
        server.init(InetAddress.getLoopbackAddress(), 0);
        client = server.createClient();
        kubeconfig = Files.writeString(directory.resolve("kubeconfig"), """
                apiVersion: v1
                kind: Config
                current-context: mock
                clusters: [{name: mock, cluster: {server: "http://127.0.0.1:%d"}}]
                contexts: [{name: mock, context: {cluster: mock, user: me}}]
                users: [{name: me, user: {token: test}}]
                """.formatted(server.getPort()));
    }

    void add(GpuNodePolicy policy) {
        client.resource(policy).create();
    }

    void add(Fleets.Machine machine) {
        var node = machine.node();
        node.getMetadata().setResourceVersion(null);
        client.resource(node).create();
        client.resource(machine.gpuNode()).create();
    }

    ObjectMeta node(String name) {
        return client.nodes().withName(name).require().getMetadata();
    }

    GpuNodePolicy policy(String name) {
        return client.resources(GpuNodePolicy.class).withName(name).require();
    }

    static Status failure(int code, String message) {
        return new StatusBuilder().withCode(code).withMessage(message).build();
    }

    Run run(String... args) {
        var out = new StringWriter();
        var err = new StringWriter();
        int status = Program.commandLine(new PluginCommand())
                .setOut(new PrintWriter(out, true))
                .setErr(new PrintWriter(err, true))
                .execute(Stream.concat(Stream.of("--kubeconfig=" + kubeconfig), Stream.of(args))
                        .toArray(String[]::new));
        return new Run(status, out.toString(), err.toString());
    }

    @Override
    public void close() {
        System.clearProperty("kubeconfig");
        client.close();
        server.destroy();
    }
}
