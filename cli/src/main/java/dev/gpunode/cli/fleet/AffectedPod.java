package dev.gpunode.cli.fleet;

import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.node.Drain;
import dev.gpunode.core.node.EvictionBlocker;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * A pod or VM that must leave a node for a change. Both {@code plan} and {@code why} list these, by the operator's rules.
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
        var affected = new ArrayList<AffectedPod>();
        for (var pod : pods) {
            if (pod.isInScopeOf(request)) {
                var limit = overLimit.contains(pod) ? "this change has reached its maximum number of evictions" : null;
                var why = EvictionBlocker.of(pod, policy.getSpec().rollout(), now)
                        .map(EvictionBlocker::why)
                        .orElse(pod.terminating() ? "already terminating" : limit);
                boolean isVm = pod.use() == PodView.Use.VIRTUAL_MACHINE;
                affected.add(new AffectedPod(pod.toString(), isVm, why == null, certain.test(pod), why));
            }
        }
        return affected;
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
