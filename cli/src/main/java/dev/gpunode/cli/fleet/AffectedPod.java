package dev.gpunode.cli.fleet;

import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.node.Drain;
import dev.gpunode.core.node.EvictionBlocker;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * A pod or VM that must leave a node for a change. {@code plan}, {@code why} and {@code reboot} list these, by the operator's rules.
 *
 * @param certain false if the pod may stay, because the kubelet may have given it only GPUs that do not change
 * @param why why the pod is not evicted
 */
public record AffectedPod(
        String pod,
        boolean virtualMachine,
        boolean evicted,
        boolean certain,
        @Nullable String why) {
    public static List<AffectedPod> allOn(
            ManagedNode node, DisruptionRequest request, List<PodView> pods, Predicate<PodView> certain, Instant now) {
        var policy = node.policy().orElse(null);
        if (policy == null) {
            return List.of();
        }
        // The node's count of evictions applies only to the revision that it is assigned.
        boolean assigned = request.revision().equals(node.spec().revision());
        var overLimit = assigned ? Drain.of(node, pods, Map.of(), now).pastTheLimit() : List.<PodView>of();
        // A pod that tolerates the taint may have come back during the drain for a reboot, and then stays.
        var candidates = request.reboots() && node.request().equals(Optional.of(request))
                ? Drain.of(node, pods, Map.of(), now).workloads()
                : pods;
        var affected = new ArrayList<AffectedPod>();
        for (var pod : candidates) {
            if (pod.isInScopeOf(request)) {
                var limit = overLimit.contains(pod) ? "this change has reached its maximum number of evictions" : null;
                var why = EvictionBlocker.of(pod, policy.getSpec().rollout(), now)
                        .map(EvictionBlocker::why)
                        .orElse(pod.terminating() ? "already terminating" : limit);

                affected.add(
                        new AffectedPod(pod.toString(), pod.isVirtualMachine(), why == null, certain.test(pod), why));
            }
        }
        return affected;
    }

    /** The pods that must leave if the node is rebooted. */
    static List<AffectedPod> forReboot(ManagedNode node, List<PodView> pods, Instant now) {
        if (node.policy().isEmpty()) {
            var why = "evicted only if the rollout settings of the node's last policy allow it";
            return pods.stream()
                    .filter(PodView::leavesForReboot)
                    .map(pod -> new AffectedPod(pod.toString(), pod.isVirtualMachine(), false, true, why))
                    .toList();
        }
        var request = node.request()
                .filter(DisruptionRequest::reboots)
                .orElse(new DisruptionRequest("", List.of(), List.of(), null, Purpose.REBOOT_ON_REQUEST, null));
        return allOn(node, request, pods, pod -> true, now);
    }

    String line(List<AffectedPod> all) {
        return (evicted ? "Evicts  " : "Awaits  ") + describe(all);
    }

    /** The list has all affected pods of the node, because no pod is evicted while the drain waits for another. */
    public String describe(List<AffectedPod> all) {
        var name = virtualMachine ? "the VM in " + pod : pod;
        if (!evicted) {
            return name + " (" + why + ")";
        }
        return all.stream().allMatch(AffectedPod::evicted) ? name : name + ", after the awaited pods have gone";
    }
}
