package dev.gpunode.core.plan;

import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.node.ResolvedTarget.Card;
import dev.gpunode.api.policy.Target;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.plan.stack.StackResolver;
import dev.gpunode.core.plan.state.LastAppliedState;
import dev.gpunode.core.plan.state.NodeClusterState;
import java.util.List;

/**
 * What the preflight checks and warnings of a component look at.
 *
 * @param target what the policy means on this host
 */
record Preflight(
        String where,
        Host host,
        LastAppliedState past,
        NodeClusterState cluster,
        ResolvedTarget target,
        StackResolver resolver) {
    Target policy() {
        return target.assignment().target();
    }

    List<Card> cards() {
        return target.cards();
    }

    List<PciFunction> gpus(Workload workload) {
        return host.gpusFor(workload, cards());
    }

    /** Whether the node already has these workloads. It is not refused them, or it could not reapply them after a reboot. */
    boolean keepsItsWorkloads() {
        var applied = past.applied();
        return applied != null
                && applied.assignment().target().passthrough().equals(policy().passthrough())
                && cards().stream()
                        .allMatch(card -> applied.cards().stream()
                                .anyMatch(had ->
                                        had.address().equals(card.address()) && had.workload() == card.workload()));
    }
}
