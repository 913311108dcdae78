package dev.gpunode.agent.loop;

import dev.gpunode.core.cluster.PodView;
import java.time.Duration;
import java.time.Instant;
import java.util.List;

/** Keeps a transition going while the watch on pods has stalled: a cache that shows no change is checked against a list. */
final class FreshPods {

    private static final Duration WHILE_IN_STEP = Duration.ofSeconds(20);
    private static final Duration WHILE_BEHIND = Duration.ofSeconds(2);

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
        } else if (now.isAfter(knownAt.plus(latest.equals(cached) ? WHILE_IN_STEP : WHILE_BEHIND))) {
            latest = api.livePods();
            knownAt = now;
        }
        return new NodeApi.View(view.node(), view.gpuNode(), latest);
    }
}
