package dev.gpunode.core.node;

import dev.gpunode.core.cluster.PodView;
import java.util.List;
import java.util.Map;

/** What one reconcile knows about the pods of a node. */
public record NodePods(List<PodView> all, Origin origin, Evictions evictions) {
    public enum Origin {
        /** The list may lack a pod that was scheduled just before the node was tainted. */
        CACHE,
        /** The list was read from the API server after the last write to the node. */
        API_SERVER
    }

    /** A reconcile tries the evictions at most once. */
    public sealed interface Evictions {
        record NotTried() implements Evictions {}

        /** The refusals say why the API server refused an eviction, by the uid of the pod. */
        record Tried(Map<String, String> refusals) implements Evictions {}
    }

    public static NodePods cached(List<PodView> pods) {
        return new NodePods(pods, Origin.CACHE, new Evictions.NotTried());
    }

    Map<String, String> refusals() {
        return evictions instanceof Evictions.Tried tried ? tried.refusals : Map.of();
    }
}
