package dev.gpunode.core.rollout;

import dev.gpunode.api.Condition;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;
import java.util.Set;

/** Counts the nodes that use a policy's maxUnavailable while one {@link Schedule} is made. */
final class SlotBudget {
    private static final Duration SETTLE_TIME = Duration.ofSeconds(30);

    private final long limit;
    private final Instant now;

    /** The nodes that hold a slot or are down. */
    private long unavailable;

    /** The unavailable nodes on which an agent works. */
    private long changing;

    /** The unavailable nodes that have just booted, and hold no slot. */
    private long settling;

    SlotBudget(GpuNodePolicy policy, FleetSummary fleet, Set<String> unconfirmed, Set<String> yielding, Instant now) {
        int size = fleet.under(policy).size();
        this.limit = policy.getSpec().rollout().maxUnavailable().outOf(size);
        this.now = now;
        for (var node : fleet.members()) {
            boolean justGranted = unconfirmed.contains(node.name());
            boolean holdsSlot = node.isInTransition() && !yielding.contains(node.name());
            if ((justGranted || holdsSlot || node.isDown()) && isChargedTo(policy, node, justGranted)) {
                unavailable++;
                if (justGranted || (holdsSlot && !node.isAgentLost())) {
                    changing++;
                } else if (!node.isInTransition() && settlesAt(node, now).isPresent()) {
                    settling++;
                }
            }
        }
    }

    /** A grant counts against the policy that issued it, even after its node has left that policy. */
    private static boolean isChargedTo(GpuNodePolicy policy, ManagedNode node, boolean justGranted) {
        var grant = node.spec().grant();
        var grantedBy =
                grant != null ? grant.policy() : justGranted ? node.spec().policy() : null;
        return node.selection().includes(policy) || policy.name().equals(grantedBy);
    }

    /** Present while a node that advertises no GPUs may only be starting its operands after a boot. */
    static Optional<Instant> settlesAt(ManagedNode node, Instant now) {
        if (!node.node().ready() || !node.reports(report -> !report.serving() && !report.halfChanged())) {
            return Optional.empty();
        }
        var ready = node.condition(Condition.AGENT_READY).filter(Condition::isTrue);
        return ready.map(agent -> agent.lastTransitionTime().plus(SETTLE_TIME)).filter(now::isBefore);
    }

    boolean hasSlotFor(ManagedNode node) {
        if (changing >= limit) {
            // This also limits the nodes that are down, because they may still run pods.
            return false;
        }
        if (settlesAt(node, now).isPresent()) {
            // It needs a slot like an available node. Otherwise a reboot would bypass the budget.
            return isBelowLimit(unavailable - settling, limit);
        }
        // A node that is down needs no slot, so that a fix can always reach it.
        return node.isDown() || isBelowLimit(unavailable, limit);
    }

    /**
     * An available node is disrupted only while fewer nodes are unavailable than the limit allows, whatever made them unavailable.
     *
     * @implNote Rule: down-nodes-use-budget
     */
    private static boolean isBelowLimit(long unavailable, long limit) {
        return unavailable < limit;
    }

    /** For a node that is counted already. */
    boolean keepsSlot(ManagedNode node) {
        return node.isDown() || isBelowLimit(unavailable - 1, limit);
    }

    void take(ManagedNode node) {
        changing++;
        settling -= settlesAt(node, now).isPresent() ? 1 : 0;
        unavailable += node.isDown() ? 0 : 1;
    }

    boolean isAnyChanging() {
        return changing > 0;
    }
}
