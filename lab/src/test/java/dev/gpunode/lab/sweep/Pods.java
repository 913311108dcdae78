package dev.gpunode.lab.sweep;

import dev.gpunode.core.cluster.DeviceRequests;
import dev.gpunode.core.cluster.EvictionCost;
import dev.gpunode.core.cluster.OperandPod;
import dev.gpunode.core.cluster.PodView;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Builds the sweep's pods, all of which are in the default namespace. */
final class Pods {
    /** A user's pod that has no GPU. Only a reboot may evict it. */
    static final String WEB_SERVER = "web";

    private static final EvictionCost UNPROTECTED = new EvictionCost(Set.of(), null, false, null);

    private static final DeviceRequests UNREAD_CLAIM =
            new DeviceRequests(Set.of(), DeviceRequests.Claims.UNREAD, Set.of(), false);

    private Pods() {}

    /** @param operand null unless the pod is one of gpunode's operands */
    static PodView of(String name, String uid, PodView.Use use, Set<String> gates, OperandPod operand) {
        return of(name, uid, use, gates, operand, UNPROTECTED);
    }

    static PodView gpuPod(String name, String uid, PodView.Use use, EvictionCost eviction) {
        return of(name, uid, use, Set.of(), null, eviction);
    }

    private static PodView of(
            String name, String uid, PodView.Use use, Set<String> gates, OperandPod operand, EvictionCost eviction) {
        return new PodView(
                "default",
                name,
                uid,
                uid,
                use,
                use == PodView.Use.CLAIMS ? UNREAD_CLAIM : DeviceRequests.NONE,
                gates,
                operand != null && use == PodView.Use.CLAIMS,
                false,
                List.of(),
                operand,
                Map.of(),
                eviction,
                operand != null ? PodView.Kind.PER_NODE : kindOf(name, use));
    }

    /** Every pod without a GPU belongs to a DaemonSet, except the web server. */
    private static PodView.Kind kindOf(String name, PodView.Use use) {
        if (use == PodView.Use.NONE && !name.startsWith(WEB_SERVER)) {
            return PodView.Kind.PER_NODE;
        }
        return use == PodView.Use.VIRTUAL_MACHINE ? PodView.Kind.VIRTUAL_MACHINE : PodView.Kind.OTHER;
    }

    static PodView terminating(PodView pod) {
        return terminating(pod, pod.eviction());
    }

    /** Its containers have ended at that time. */
    static PodView stopped(PodView pod, Instant time) {
        var cost = pod.eviction();
        return terminating(
                pod, new EvictionCost(cost.protections(), cost.undisturbedUntil(), cost.toleratesTaint(), time));
    }

    private static PodView terminating(PodView pod, EvictionCost eviction) {
        var state = pod.operand();
        var unready = state == null
                ? null
                : new OperandPod(
                        state.kind(),
                        state.revision(),
                        false,
                        state.restarts(),
                        state.waiting(),
                        state.createdAt(),
                        null,
                        state.check(),
                        List.of());
        return new PodView(
                pod.namespace(),
                pod.name(),
                pod.uid(),
                pod.uid(),
                pod.use(),
                pod.requests(),
                pod.gates(),
                pod.isUnevictable(),
                true,
                pod.finalizers(),
                unready,
                Map.of(),
                eviction,
                pod.kind());
    }

    /** The pod after its claim has been read. */
    static PodView withClaimed(PodView pod, String device, boolean unused) {
        return new PodView(
                pod.namespace(),
                pod.name(),
                pod.uid(),
                pod.uid(),
                PodView.Use.GPU_POD,
                new DeviceRequests(Set.of(), DeviceRequests.Claims.GPU, Set.of(device), unused),
                pod.gates(),
                pod.isUnevictable(),
                pod.terminating(),
                pod.finalizers(),
                pod.operand(),
                Map.of(),
                pod.eviction(),
                pod.kind());
    }
}
