package dev.gpunode.core.rollout;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.core.fleet.ManagedNode;
import java.util.Comparator;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * The order in which a policy's nodes go, as their workloads decide it.
 *
 * @param outlooks by node. One that is missing is idle
 * @param idleExpected an idle node is about to ask for a grant, and must not be overtaken
 * @param yielding the nodes whose grants are to be counted as given up
 */
public record RolloutQueue(Map<String, DrainOutlook> outlooks, boolean idleExpected, Set<String> yielding) {
    public static final RolloutQueue ALL_IDLE = new RolloutQueue(Map.of(), false, Set.of());

    public DrainOutlook of(ManagedNode member) {
        return outlooks.getOrDefault(member.name(), DrainOutlook.IDLE);
    }

    public RolloutQueue without(Set<String> holders) {
        return new RolloutQueue(outlooks, idleExpected, holders);
    }

    public Comparator<ManagedNode> order() {
        return Comparator.<ManagedNode, DrainOutlook.Kind>comparing(
                        member -> of(member).kind())
                .thenComparing(ManagedNode::name);
    }

    /** Why the node gets no slot, even if one is free. */
    Optional<StatusReason> obstacle(ManagedNode member) {
        var outlook = of(member);
        if (outlook.kind() == DrainOutlook.Kind.BLOCKED) {
            return Optional.ofNullable(outlook.why());
        }
        return idleExpected && outlook.kind() != DrainOutlook.Kind.IDLE
                ? Optional.of(afterOthers(member, "nodes that run no GPU work go first, and one is about to."))
                : Optional.empty();
    }

    /** Adds what the node would wait for if it had a slot. */
    StatusReason explain(ManagedNode member, StatusReason noSlot) {
        var why = of(member).why();
        return why == null ? noSlot : StatusReason.of(noSlot.reason(), noSlot.message() + " " + why.message());
    }

    public static StatusReason gaveWay(ManagedNode member) {
        return afterOthers(member, "it cannot be drained now, so its slot goes to a node that can.");
    }

    private static StatusReason afterOthers(ManagedNode member, String cause) {
        return StatusReason.of(Reason.WAITING_FOR_BUDGET, "Node " + member.name() + " waits its turn: " + cause);
    }
}
