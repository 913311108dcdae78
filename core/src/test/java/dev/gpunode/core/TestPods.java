package dev.gpunode.core;

import dev.gpunode.api.policy.Protection;
import dev.gpunode.core.cluster.EvictionCost;
import dev.gpunode.core.cluster.PodView;
import java.time.Instant;
import java.util.List;
import java.util.Set;

/** GPU pods, each with its name for a uid. */
public final class TestPods {
    private TestPods() {}

    public static PodView job(String name, Protection... protections) {
        return pod(name, false, false).with(new EvictionCost(Set.of(protections), null, false, null));
    }

    public static PodView tolerant(String name) {
        return job(name).with(new EvictionCost(Set.of(), null, true, null));
    }

    public static PodView staticPod(String name) {
        return pod(name, true, false);
    }

    public static PodView terminating(String name, Instant dueAt) {
        return pod(name, false, true).with(new EvictionCost(Set.of(), null, false, dueAt));
    }

    private static PodView pod(String name, boolean isUnevictable, boolean terminating) {
        return new PodView(
                "ns", name, name, PodView.Use.GPU_POD, Set.of(), isUnevictable, terminating, List.of(), null);
    }
}
