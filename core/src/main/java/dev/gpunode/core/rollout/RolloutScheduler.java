package dev.gpunode.core.rollout;

import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.policy.Budget;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.health.HealthBreaker;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Decides which of a policy's nodes get a grant now. A node must pass the gate, be able to drain, find a slot in the budget, not
 * overtake the canary, and be prepared. No message names another node, because every waiting node would then need a write whenever
 * one node finishes.
 */
public final class RolloutScheduler {
    private RolloutScheduler() {}

    /**
     * Makes the schedule. It changes nothing, so it may be called several times.
     *
     * @param fleet all nodes, so that a grant still counts after its node has left the policy
     * @param fleetLimit the maxUnavailable of all policies together, if there is one
     * @param unconfirmed the nodes that may have a grant which the fleet does not show yet
     * @param unprepared why a node failed to prepare. It is called only for a node that is next, and such a node uses no slot
     */
    public static Schedule schedule(
            GpuNodePolicy policy,
            FleetSummary fleet,
            @Nullable Budget fleetLimit,
            Set<String> unconfirmed,
            RolloutQueue queue,
            Function<ManagedNode, Optional<StatusReason>> unprepared,
            Instant now) {
        var own = fleet.under(policy);
        var nodes = own.members();
        long failed = nodes.stream()
                .filter(node -> RevisionPinning.hasFailed(node, policy))
                .count();
        var gate = new RolloutGate(
                policy, Math.max(failed, RolloutGate.asPublished(policy).failedNodes()));
        var budget = SlotBudget.of(policy, fleet, unconfirmed, queue.yielding(), now);
        var shared = Optional.ofNullable(fleetLimit)
                .map(limit -> SlotBudget.ofFleet(limit, fleet, unconfirmed, queue.yielding(), now));
        var canary = Canary.of(nodes, policy.revision());
        boolean repairsHalted = own.breakerOf(policy).isOpen();

        var granted = new ArrayList<ManagedNode>();
        var refused = new ArrayList<Schedule.Refusal>();
        var candidates = nodes.stream().filter(node -> isCandidate(node, policy, now));
        for (var node : candidates.sorted(order(queue, canary)).toList()) {
            Predicate<SlotBudget> isFull = slots -> !slots.admits(node);
            var refusal = gate.obstacles(node, now).stream()
                    .findFirst()
                    .or(() -> repairsHalted ? haltedRepair(node, policy) : Optional.empty())
                    .or(() -> queue.obstacle(node))
                    .or(() -> Optional.of(budget).filter(isFull).map(full -> queue.explain(node, noSlot(node, policy))))
                    .or(() -> shared.filter(isFull).map(full -> queue.explain(node, noFleetSlot(node))));
            if (refusal.isEmpty() && !unconfirmed.contains(node.name())) {
                boolean early = requests(node, policy.revision()) && waitsForCanary(canary, budget);
                refusal = early ? Optional.of(queue.explain(node, afterCanary(node, policy))) : unprepared.apply(node);
                if (refusal.isEmpty()) {
                    budget.take(node);
                    shared.ifPresent(slots -> slots.take(node));
                }
            }
            refusal.ifPresentOrElse(why -> refused.add(new Schedule.Refusal(node, why)), () -> granted.add(node));
        }
        return new Schedule(granted, refused);
    }

    /**
     * A healthy node is the better canary. But a node that can be drained always comes before one that cannot, which would otherwise take
     * back each slot that it has yielded.
     */
    private static Comparator<ManagedNode> order(RolloutQueue queue, Canary canary) {
        return Comparator.comparing((ManagedNode node) -> !queue.of(node).canGo())
                .thenComparing(node -> canary == Canary.NONE && node.hasFaults() && !node.requestsMaintenance())
                .thenComparing(queue.order());
    }

    /** Whether a grant for the node's request makes it the canary of a revision that has a soak. */
    public static boolean startsSoak(ManagedNode node, GpuNodePolicy policy, FleetSummary fleet) {
        return policy.getSpec().rollout().soakTime().isPresent()
                && requests(node, policy.revision())
                && !node.requestsReapply()
                && !node.hasFaults()
                && Canary.of(fleet.under(policy).members(), policy.revision()) == Canary.NONE;
    }

    /** Why the fleet's budget has no slot for a node that has no policy. The rules are the same as for any other node. */
    public static Optional<StatusReason> fleetRefusal(
            ManagedNode node, FleetSummary fleet, Budget fleetLimit, Set<String> unconfirmed, Instant now) {
        var slots = SlotBudget.ofFleet(fleetLimit, fleet, unconfirmed, Set.of(), now);
        return slots.admits(node) ? Optional.empty() : Optional.of(noFleetSlot(node));
    }

    private static Optional<StatusReason> haltedRepair(ManagedNode node, GpuNodePolicy policy) {
        var repair = node.request().map(DisruptionRequest::purpose).filter(Purpose::repairs);
        return repair.map(any -> HealthBreaker.halted("Node " + node.name() + " is not repaired. ", policy));
    }

    /** How far the first node of a revision has come. */
    private enum Canary {
        /** No node has changed to the revision. */
        NONE,
        /** A node has changed to the revision, and may still advertise its GPUs and end its soak. */
        ON_TRIAL,
        PASSED;

        static Canary of(List<ManagedNode> nodes, String revision) {
            var changed =
                    nodes.stream().filter(node -> node.hasChangedTo(revision)).toList();
            if (changed.stream().anyMatch(node -> node.proves(revision))) {
                return PASSED;
            }
            var starting = changed.stream()
                    .filter(node -> node.isSoaking()
                            ? !node.hasFailed(revision)
                            : node.request().isEmpty());
            // A node that has a fault may never prove the revision, so another one has to.
            return starting.anyMatch(node -> node.node().ready() && !node.hasFaults()) ? ON_TRIAL : NONE;
        }
    }

    /**
     * The first node changes to a revision alone. The others follow after it advertises its GPUs.
     *
     * @implNote Rule: canary-first
     */
    private static boolean waitsForCanary(Canary canary, SlotBudget budget) {
        return switch (canary) {
            case NONE -> budget.isAnyChanging();
            case ON_TRIAL -> true;
            case PASSED -> false;
        };
    }

    /** Whether the node asks this policy for a grant, and could use one now. */
    private static boolean isCandidate(ManagedNode node, GpuNodePolicy policy, Instant now) {
        boolean lacksGrant = node.requestsRebootInTransition() && node.spec().grant() == null;
        if (node.request().isEmpty()
                || (node.isInTransition() && !lacksGrant)
                || !node.isAgentReady()
                || node.isDeferred(now)
                || new PolicyLoss(node, now).lostBeforeTheGpuNodeExisted().isPresent()
                || node.policy().isEmpty()
                || node.skew().isPresent()
                || !policy.name().equals(node.spec().policy())) {
            return false;
        }
        // A policy that is deleted with onLeave: Keep starts no change, even if a node's spec still asks for one.
        boolean startsChanges = !policy.leavingWithoutRestore();
        return node.requestsReapply()
                || node.requestsMaintenance()
                || (startsChanges && (requests(node, policy.revision()) || RevisionPinning.hasFailed(node, policy)));
    }

    private static boolean requests(ManagedNode node, String revision) {
        return node.request().stream()
                .anyMatch(request ->
                        request.purpose() == null && request.revision().equals(revision));
    }

    /** When a node that has just booted begins to count as down. The schedule may change at that time without an event. */
    public static Optional<Instant> settlesAt(ManagedNode node, Instant now) {
        return SlotBudget.settlesAt(node, now);
    }

    private static StatusReason noSlot(ManagedNode node, GpuNodePolicy policy) {
        var limit = policy.getSpec().rollout().maxUnavailable().toJson();
        var cause =
                "other nodes of policy %s are changing or unavailable, and use up spec.rollout.maxUnavailable (%s). Wait for them, fix the unavailable nodes, or increase the limit."
                        .formatted(policy.name(), limit);
        return RolloutQueue.waitsItsTurn(node, cause).with(Remedy.edit("spec.rollout.maxUnavailable"));
    }

    private static StatusReason noFleetSlot(ManagedNode node) {
        return RolloutQueue.waitsItsTurn(
                node,
                "the nodes of all policies that are changing or unavailable use up the chart's fleet.maxUnavailable. Wait for them, fix the unavailable nodes, or increase the limit.");
    }

    private static StatusReason afterCanary(ManagedNode node, GpuNodePolicy policy) {
        var soak = policy.getSpec().rollout().soakTime().map(time -> " and has stayed healthy for " + time);
        return StatusReason.of(
                Reason.WAITING_FOR_BUDGET,
                "Node %s waits for the canary. One node changes to revision %s first, and the others follow after it advertises its GPUs%s. If this takes too long, check the status of that node."
                        .formatted(node.name(), policy.revision(), soak.orElse("")));
    }
}
