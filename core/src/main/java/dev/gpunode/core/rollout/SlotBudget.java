package dev.gpunode.core.rollout;

import dev.gpunode.api.Condition;
import dev.gpunode.api.policy.Budget;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;

/** Counts the nodes that use a maxUnavailable while one {@link Schedule} is made. */
final class SlotBudget {
    private static final Duration SETTLE_TIME = Duration.ofSeconds(30);

    private final long limit;
    private final Set<String> unconfirmed;
    private final Instant now;

    /** The nodes that hold a slot or are down. */
    private long unavailable;

    /** The unavailable nodes on which an agent works. */
    private long changing;

    /** The unavailable nodes that have just booted, and hold no slot. */
    private long settling;

    /** The nodes that have a grant, whether or not their agent is lost. */
    private long granted;

    static SlotBudget of(
            GpuNodePolicy policy, FleetSummary fleet, Set<String> unconfirmed, Set<String> yielding, Instant now) {
        long limit = policy.getSpec()
                .rollout()
                .maxUnavailable()
                .outOf(fleet.under(policy).size());
        return new SlotBudget(
                limit,
                fleet,
                node -> isChargedTo(policy, node, unconfirmed.contains(node.name())),
                unconfirmed,
                yielding,
                now);
    }

    /** The budget that all policies share. */
    static SlotBudget ofFleet(
            Budget budget, FleetSummary fleet, Set<String> unconfirmed, Set<String> yielding, Instant now) {
        long limit =
                budget.outOf(fleet.count(node -> !node.selection().winners().isEmpty()));
        return new SlotBudget(limit, fleet, node -> true, unconfirmed, yielding, now);
    }

    private SlotBudget(
            long limit,
            FleetSummary fleet,
            Predicate<ManagedNode> isCharged,
            Set<String> unconfirmed,
            Set<String> yielding,
            Instant now) {
        this.limit = limit;
        this.unconfirmed = unconfirmed;
        this.now = now;
        for (var node : fleet.members()) {
            boolean justGranted = unconfirmed.contains(node.name());
            boolean holdsSlot = node.isInTransition() && !yielding.contains(node.name());
            if ((justGranted || holdsSlot || node.isDown()) && isCharged.test(node)) {
                unavailable++;
                granted += justGranted || (holdsSlot && node.spec().grant() != null) ? 1 : 0;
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

    /** The slot of an unconfirmed grant is counted already. Other nodes may have gone down before it is sent again. */
    boolean admits(ManagedNode node) {
        return unconfirmed.contains(node.name()) ? keepsSlot(node) : hasSlotFor(node);
    }

    /**
     * Upgrades, repairs and reboots all need a slot.
     *
     * @implNote Rule: one-budget
     */
    private boolean hasSlotFor(ManagedNode node) {
        if (node.requestsMaintenance() && !hasGrantsLeft()) {
            return false;
        }
        // A node that needs a reboot in the middle of a transition is counted already.
        return node.isInTransition() || hasRoomFor(node);
    }

    /**
     * A node that has not come back keeps its grant, and that stops the repairs and reboots of the nodes that are down too.
     *
     * @implNote Rule: maintenance-shares-budget
     */
    private boolean hasGrantsLeft() {
        return granted < limit;
    }

    private boolean hasRoomFor(ManagedNode node) {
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

    private boolean keepsSlot(ManagedNode node) {
        return node.isDown() || node.isInTransition() || isBelowLimit(unavailable - 1, limit);
    }

    void take(ManagedNode node) {
        granted++;
        if (node.isInTransition()) {
            return;
        }
        changing++;
        settling -= settlesAt(node, now).isPresent() ? 1 : 0;
        unavailable += node.isDown() ? 0 : 1;
    }

    boolean isAnyChanging() {
        return changing > 0;
    }
}
