package dev.gpunode.cli.fleet;

import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.node.Drain;
import dev.gpunode.core.node.NodeState;
import java.time.Instant;
import java.util.List;
import java.util.function.Predicate;

/** The one answer of {@code plan} and {@code why} to which pods a change evicts, and which it waits for. */
public final class AffectedPods {
    private AffectedPods() {}

    public static List<AffectedPod> of(
            ManagedNode member,
            DisruptionRequest request,
            List<PodView> pods,
            Predicate<PodView> certain,
            Instant now) {
        // The count of evictions belongs to the revision that the node is assigned.
        var spent = request.revision().equals(member.spec().revision())
                ? new Drain(new NodeState(now, member, true, pods, true, null)).pastTheLimit()
                : List.<PodView>of();
        return member.selection().policy().stream()
                .flatMap(policy -> pods.stream()
                        .filter(each -> each.isInScopeOf(request))
                        .map(pod -> {
                            var leaver = AffectedPod.of(pod, policy.getSpec().rollout(), certain.test(pod), now);
                            return leaver.evicted() && spent.contains(pod)
                                    ? leaver.heldBy("this change has used up its evictions")
                                    : leaver;
                        }))
                .toList();
    }

    /** What follows the name of a pod that would be evicted. */
    public static String proviso(AffectedPod leaver, List<AffectedPod> all) {
        return leaver.evicted() && !all.stream().allMatch(AffectedPod::evicted)
                ? ", once those that are awaited have gone"
                : "";
    }
}
