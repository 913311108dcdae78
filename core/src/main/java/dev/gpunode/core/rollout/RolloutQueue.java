package dev.gpunode.core.rollout;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.core.fleet.ManagedNode;
import java.util.Comparator;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * The order in which a policy's nodes get grants, which depends on their workloads.
 *
 * @param outlooks the outlook of each node by its name. A node that has none is idle
 * @param idleExpected whether an idle node is about to request a grant, and must not be overtaken
 * @param yielding the nodes whose grants count as given up
 */
public record RolloutQueue(Map<String, DrainOutlook> outlooks, boolean idleExpected, Set<String> yielding) {
    public DrainOutlook of(ManagedNode node) {
        return outlooks.getOrDefault(node.name(), DrainOutlook.IDLE);
    }

    /** The queue as it would be if these nodes gave up their grants. */
    public RolloutQueue without(Set<String> holders) {
        return new RolloutQueue(outlooks, idleExpected, holders);
    }

    public Comparator<ManagedNode> order() {
        return Comparator.comparing((ManagedNode node) -> of(node).kind()).thenComparing(ManagedNode::name);
    }

    /** Why the node gets no slot even if one is free. */
    Optional<StatusReason> obstacle(ManagedNode node) {
        var turn = "nodes without GPU pods go first, and one is about to start.";
        return switch (of(node).kind()) {
            case IDLE -> Optional.empty();
            case BUSY, AWAITED -> idleExpected ? Optional.of(waitsItsTurn(node, turn)) : Optional.empty();
            case BLOCKED -> Optional.ofNullable(of(node).why());
        };
    }

    /** Adds what the node would wait for if it had a slot. */
    StatusReason explain(ManagedNode node, StatusReason noSlot) {
        var why = of(node).why();
        return why == null
                ? noSlot
                : new StatusReason(noSlot.reason(), noSlot.message() + " " + why.message(), noSlot.remedies());
    }

    public static StatusReason gaveWay(ManagedNode node) {
        return waitsItsTurn(node, "it cannot be drained now, so its slot goes to a node that can.");
    }

    static StatusReason waitsItsTurn(ManagedNode node, String cause) {
        return StatusReason.of(Reason.WAITING_FOR_BUDGET, "Node " + node.name() + " waits its turn: " + cause);
    }
}
