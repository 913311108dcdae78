package dev.gpunode.runtime;

import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.ObjectMeta;
import io.fabric8.kubernetes.client.Config;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientBuilder;
import io.fabric8.kubernetes.client.KubernetesClientException;
import io.fabric8.kubernetes.client.dsl.base.PatchContext;
import io.fabric8.kubernetes.client.dsl.base.PatchType;
import io.fabric8.kubernetes.client.http.Interceptor;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.net.HttpURLConnection;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** Creates clients for the cluster that KUBECONFIG or the pod's service account names, and classifies their errors. */
public final class ApiClients {
    private ApiClients() {}

    /** Creates a client that reads complete objects. */
    public static KubernetesClient create(String program) {
        return builder(program).withKubernetesSerialization(serialization()).build();
    }

    /** Reads gpunode's resources even if a later release wrote them, and keeps their unknown fields when it writes. */
    public static KubernetesSerialization serialization() {
        return new KubernetesSerialization(SkewModule.newMapper(), true);
    }

    /** As {@link #serialization}, but it skips the images and the managedFields of a Node, which are more than half of it. */
    public static KubernetesSerialization serializationWithLeanNodes() {
        return LeanJson.forNodesOnly();
    }

    /** Creates a client that skips the fields that {@link LeanJson} lists. */
    public static KubernetesClient createLean(String program) {
        var lean = LeanJson.serialization();
        return builder(program).withKubernetesSerialization(lean).build();
    }

    /** Creates a lean client whose responses pass through an interceptor. */
    public static KubernetesClient createLean(
            String program, Function<KubernetesSerialization, Interceptor> interceptor) {
        var lean = LeanJson.serialization();
        return builder(program)
                .withKubernetesSerialization(lean)
                .withHttpClientBuilderConsumer(http -> http.addOrReplaceInterceptor(program, interceptor.apply(lean)))
                .build();
    }

    private static KubernetesClientBuilder builder(String program) {
        var config = Config.autoConfigure(null);
        // fabric8 would retry a refused eviction for 19 seconds. The reconcile loops retry by themselves.
        config.setRequestRetryBackoffLimit(0);
        config.setUserAgent(program + "/" + Program.version());
        return builder(config);
    }

    /**
     * Every client uses HTTP/1.1. An API server with --goaway-chance, as on EKS, ends HTTP/2 connections with a GOAWAY.
     * The JDK's client then fails all requests in flight, even those that the server still answers. Watches use
     * WebSockets in either case.
     */
    public static KubernetesClientBuilder builder(Config config) {
        config.setHttp2Disable(true);
        return new KubernetesClientBuilder().withConfig(config);
    }

    public static String versionOf(HasMetadata object) {
        return object.getMetadata().getResourceVersion();
    }

    public static void deleteIfUnchanged(KubernetesClient client, HasMetadata object) {
        client.resource(object).lockResourceVersion(versionOf(object)).delete();
    }

    /** Sends a JSON merge patch for an object's metadata. */
    public static HasMetadata patchMetadata(KubernetesClient client, HasMetadata object, Map<String, ?> metadata) {
        var patch = client.getKubernetesSerialization().asJson(Map.of("metadata", metadata));
        return client.resource(object).patch(PatchContext.of(PatchType.JSON_MERGE), patch);
    }

    /** Sends a JSON merge patch for a Node. */
    public static Node patchNode(KubernetesClient client, String name, String patch) {
        return patchNode(client, name, patch, PatchContext.of(PatchType.JSON_MERGE));
    }

    public static void dryRunPatchNode(KubernetesClient client, String name, String patch) {
        var context = PatchContext.of(PatchType.JSON_MERGE);
        context.setDryRun(List.of("All"));
        patchNode(client, name, patch, context);
    }

    private static Node patchNode(KubernetesClient client, String name, String patch, PatchContext context) {
        // With only a name, fabric8 would first fetch the Node. A builder would load the classes of all its fields.
        var node = new Node();
        node.setMetadata(new ObjectMeta());
        node.getMetadata().setName(name);
        return client.nodes().resource(node).patch(context, patch);
    }

    /**
     * Sends a conditional write. Returns false if the object has changed or was deleted since it was read. That needs no
     * retry, because the watch event for the change triggers the next reconcile.
     */
    public static boolean writeUnlessStale(Runnable write) {
        try {
            write.run();
            return true;
        } catch (KubernetesClientException e) {
            if (isConflict(e) || isGone(e)) {
                return false;
            }
            throw e;
        }
    }

    /** Whether another writer changed the object first. */
    public static boolean isConflict(Exception problem) {
        return problem instanceof KubernetesClientException e && e.getCode() == HttpURLConnection.HTTP_CONFLICT;
    }

    /** Whether the object does not exist. */
    public static boolean isGone(Exception problem) {
        return problem instanceof KubernetesClientException e && e.getCode() == HttpURLConnection.HTTP_NOT_FOUND;
    }

    /** Returns the API server's message without the text that the client adds. */
    public static String describe(Exception problem) {
        var status = problem instanceof KubernetesClientException e ? e.getStatus() : null;
        return status != null && status.getMessage() != null ? status.getMessage() : Program.describe(problem);
    }
}
