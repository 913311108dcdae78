package dev.gpunode.core.rollout;

import dev.gpunode.api.StatusReason;
import dev.gpunode.core.fleet.ManagedNode;
import java.util.List;

/** The decision of {@link RolloutScheduler}: the nodes that get a grant now, and why each of the others must wait. */
public record Schedule(List<ManagedNode> granted, List<Refusal> refused) {
    public record Refusal(ManagedNode node, StatusReason reason) {}
}
