package dev.gpunode.core;

import dev.gpunode.core.cluster.EvictionFacts;
import dev.gpunode.core.cluster.PodFacts;
import dev.gpunode.api.policy.Protection;
import java.time.Instant;
import java.util.List;
import java.util.Set;

/** GPU pods, each with its name for a uid. */
public final class TestPods {
    private TestPods() {}

    public static PodFacts job(String name, Protection... protections) {
        return pod(name, false, false).with(new EvictionFacts(Set.of(protections), null, false, null));
    }

    public static PodFacts tolerant(String name) {
        return job(name).with(new EvictionFacts(Set.of(), null, true, null));
    }

    public static PodFacts staticPod(String name) {
        return pod(name, true, false);
    }

    public static PodFacts terminating(String name, Instant dueAt) {
        return pod(name, false, true).with(new EvictionFacts(Set.of(), null, false, dueAt));
    }

    private static PodFacts pod(String name, boolean comesBack, boolean terminating) {
        return new PodFacts("ns", name, name, PodFacts.Use.GPU_POD, Set.of(), comesBack, terminating, List.of(), null);
    }
}
