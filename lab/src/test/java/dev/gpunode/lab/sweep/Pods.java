package dev.gpunode.lab.sweep;

import dev.gpunode.core.cluster.DeviceRequests;
import dev.gpunode.core.cluster.EvictionCost;
import dev.gpunode.core.cluster.OperandPod;
import dev.gpunode.core.cluster.PodView;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Builds the sweep's pods, all of which are in the default namespace. */
final class Pods {
    private static final EvictionCost UNPROTECTED = new EvictionCost(Set.of(), null, false, null);

    private Pods() {}

    /** @param operand null unless the pod is one of gpunode's operands */
    static PodView of(String name, String uid, PodView.Use use, Set<String> gates, OperandPod operand) {
        return of(name, uid, use, gates, operand, UNPROTECTED);
    }

    static PodView gpuPod(String name, String uid, EvictionCost eviction) {
        return of(name, uid, PodView.Use.GPU_POD, Set.of(), null, eviction);
    }

    private static PodView of(
            String name, String uid, PodView.Use use, Set<String> gates, OperandPod operand, EvictionCost eviction) {
        return new PodView(
                "default",
                name,
                uid,
                uid,
                use,
                DeviceRequests.NONE,
                gates,
                false,
                false,
                List.of(),
                operand,
                Map.of(),
                eviction,
                PodView.Kind.OTHER);
    }
}
