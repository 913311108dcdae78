package dev.gpunode.agent.loop;

import dev.gpunode.core.cluster.PodView;
import java.time.Duration;
import java.time.Instant;
import java.util.List;

/** Keeps a transition going when the watch on pods has stalled. If the cache shows no change for a while, the pods are listed. */
final class FreshPods {

    private static final Duration INTERVAL_WHEN_CURRENT = Duration.ofSeconds(20);
    private static final Duration INTERVAL_WHEN_STALE = Duration.ofSeconds(2);

    private final NodeApi api;
    private List<PodView> cached = List.of();
    private List<PodView> latest = List.of();
    private Instant knownAt = Instant.MIN;

    FreshPods(NodeApi api) {
        this.api = api;
    }

    NodeApi.View in(NodeApi.View view, Instant now) {
        if (!view.node().hasJournal() || !view.pods().equals(cached)) {
            cached = view.pods();
            latest = cached;
            knownAt = now;
        } else if (now.isAfter(knownAt.plus(latest.equals(cached) ? INTERVAL_WHEN_CURRENT : INTERVAL_WHEN_STALE))) {
            latest = api.livePods();
            knownAt = now;
        }
        return view.withPods(latest);
    }
}
