package dev.gpunode.core.node;

import dev.gpunode.core.cluster.PodView;
import java.util.List;
import java.util.Map;

/**
 * What one reconcile knows about the pods of a node.
 *
 * @param evictionsTried a reconcile tries the evictions at most once
 * @param refusals why the API server refused an eviction, by the uid of the pod
 */
public record NodePods(List<PodView> all, Origin origin, boolean evictionsTried, Map<String, String> refusals) {
    public enum Origin {
        /** The list may lack a pod that was scheduled just before the node was tainted. */
        CACHE,
        /** The list was read from the API server after the last write to the node. */
        API_SERVER
    }

    public static NodePods cached(List<PodView> pods) {
        return new NodePods(pods, Origin.CACHE, false, Map.of());
    }
}
