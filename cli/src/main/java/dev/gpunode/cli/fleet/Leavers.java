package dev.gpunode.cli.fleet;

import dev.gpunode.core.cluster.PodFacts;
import dev.gpunode.api.node.Request;
import dev.gpunode.core.fleet.Member;
import dev.gpunode.core.node.Drain;
import dev.gpunode.core.node.NodeState;
import java.time.Instant;
import java.util.List;
import java.util.function.Predicate;

/** The one answer of {@code plan} and {@code why} to which pods a change evicts, and which it waits for. */
public final class Leavers {
    private Leavers() {}

    public static List<Leaver> of(
            Member member, Request request, List<PodFacts> pods, Predicate<PodFacts> certain, Instant now) {
        // The count of evictions belongs to the revision that the node is assigned.
        var spent = request.revision().equals(member.spec().revision())
                ? new Drain(new NodeState(now, member, true, pods, true, null)).pastTheLimit()
                : List.<PodFacts>of();
        return member.selection().policy().stream()
                .flatMap(policy -> pods.stream().filter(each -> each.isInScopeOf(request)).map(pod -> {
                    var leaver = Leaver.of(pod, policy.getSpec().rollout(), certain.test(pod), now);
                    return leaver.evicted() && spent.contains(pod)
                            ? leaver.heldBy("this change has used up its evictions")
                            : leaver;
                }))
                .toList();
    }

    /** What follows the name of a pod that would be evicted. */
    public static String proviso(Leaver leaver, List<Leaver> all) {
        return leaver.evicted() && !all.stream().allMatch(Leaver::evicted) ? ", once those that are awaited have gone" : "";
    }
}
