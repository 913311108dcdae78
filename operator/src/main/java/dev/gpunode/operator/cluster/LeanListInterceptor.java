package dev.gpunode.operator.cluster;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.cluster.NodeFeatureDiscovery;
import dev.gpunode.core.cluster.PodView;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodBuilder;
import io.fabric8.kubernetes.client.http.AsyncBody;
import io.fabric8.kubernetes.client.http.HttpRequest;
import io.fabric8.kubernetes.client.http.Interceptor;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.io.ByteArrayInputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.List;

/**
 * Keeps a list of pods or Nodes small, whatever others store in them. The client holds a whole page in memory before
 * it parses it, and one object can be larger than a megabyte. Each large object is therefore trimmed as it arrives.
 *
 * @param namespace the operator's namespace, in which every pod matters
 */
public record LeanListInterceptor(KubernetesSerialization json, String namespace) implements Interceptor {

    /** A typical pod or Node is smaller, so it is parsed only once. A page of objects of this size takes 6 MiB. */
    private static final int LARGE = 32 * 1024;

    private static final int MAX_ANNOTATION_LENGTH = 256;

    @Override
    public AsyncBody.Consumer<List<ByteBuffer>> consumer(
            AsyncBody.Consumer<List<ByteBuffer>> next, HttpRequest request) {
        var path = request.uri().getPath();
        boolean pods = path.endsWith("/api/v1/pods");
        // A reboot drains the pods without GPUs too, so the list of one node's pods stays whole.
        boolean ofOneNode = String.valueOf(request.uri().getQuery()).contains("spec.nodeName=");
        if (ofOneNode
                || !request.method().equals("GET")
                || !(pods || path.endsWith("/api/v1/nodes"))
                || String.valueOf(request.uri().getQuery()).contains("watch=true")) {
            return next;
        }
        var items = new ListItemRewriter(LARGE, bytes -> shrink(bytes, pods));
        return new AsyncBody.Consumer<>() {
            @Override
            public void consume(List<ByteBuffer> chunks, AsyncBody body) throws Exception {
                var trimmed = chunks.stream().map(chunk -> ByteBuffer.wrap(items.accept(chunk)));
                next.consume(trimmed.toList(), body);
            }

            @Override
            public <U> U unwrap(Class<U> type) {
                return next.unwrap(type);
            }
        };
    }

    /** Whether any decision reads that annotation of a Node. */
    public static boolean isRead(String annotation) {
        return annotation.startsWith(WellKnownKeys.GROUP)
                || annotation.equals(WellKnownKeys.SCALE_DOWN_DISABLED)
                || annotation.equals(WellKnownKeys.DO_NOT_DISRUPT)
                || annotation.equals(WellKnownKeys.KURED_REBOOT)
                || NodeFeatureDiscovery.isLabelList(annotation);
    }

    private byte[] shrink(byte[] item, boolean isPod) {
        var in = new ByteArrayInputStream(item);
        var lean = isPod ? shrink(json.unmarshal(in, Pod.class)) : shrink(json.unmarshal(in, Node.class));
        return json.asJson(lean).getBytes(StandardCharsets.UTF_8);
    }

    private Pod shrink(Pod pod) {
        var metadata = pod.getMetadata();
        if (PodView.mayUseGpu(pod) || namespace.equals(metadata.getNamespace())) {
            metadata.getAnnotations().values().removeIf(value -> value.length() > MAX_ANNOTATION_LENGTH);
            return pod;
        }
        return new PodBuilder()
                .withNewMetadata()
                .withNamespace(metadata.getNamespace())
                .withName(metadata.getName())
                .withUid(metadata.getUid())
                .withResourceVersion(metadata.getResourceVersion())
                .endMetadata()
                .withNewSpec()
                .withNodeName(pod.getSpec().getNodeName())
                .endSpec()
                .build();
    }

    private static Node shrink(Node node) {
        node.getMetadata().getAnnotations().keySet().removeIf(key -> !isRead(key));
        return node;
    }
}
