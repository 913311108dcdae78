package dev.gpunode.core.rollout;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.Deferral;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;

/**
 * Which of a policy's requesting nodes may go now, and why each of the others must wait. No reason names another node: that
 * would mean a write to every waiting node each time one finishes.
 */
public record RolloutScheduler(List<ManagedNode> granted, List<Refusal> refused) {

    private static final Duration TO_SETTLE = Duration.ofSeconds(30);

    public record Refusal(ManagedNode member, StatusReason why) {}

    /**
     * For nodes that are all idle, which go in the order of their names.
     *
     * @param fleet every node, so that a grant still counts after its node has left the policy
     * @param unconfirmed the nodes that may have a grant which the fleet does not show yet
     */
    public static RolloutScheduler of(
            GpuNodePolicy policy, List<ManagedNode> fleet, Set<String> unconfirmed, Instant now) {
        return of(policy, FleetSummary.of(fleet), unconfirmed, now);
    }

    public static RolloutScheduler of(GpuNodePolicy policy, FleetSummary fleet, Set<String> unconfirmed, Instant now) {
        return of(policy, fleet, unconfirmed, RolloutQueue.ALL_IDLE, now);
    }

    public static RolloutScheduler of(
            GpuNodePolicy policy, FleetSummary fleet, Set<String> unconfirmed, RolloutQueue line, Instant now) {
        return of(policy, fleet, unconfirmed, line, member -> Optional.empty(), now);
    }

    /** A node that has failed to prepare uses no slot. {@code unfit} says why, and is asked only about a node that is next. */
    public static RolloutScheduler of(
            GpuNodePolicy policy,
            FleetSummary fleet,
            Set<String> unconfirmed,
            RolloutQueue line,
            Function<ManagedNode, Optional<StatusReason>> unfit,
            Instant now) {
        var revision = policy.revision();
        var own = fleet.under(policy);
        var members = own.members();
        Predicate<ManagedNode> holdsSlot =
                member -> member.isInTransition() && !line.yielding().contains(member.name());
        var counted = fleet.members().stream()
                .filter(member -> unconfirmed.contains(member.name()) || holdsSlot.test(member) || member.isDown())
                .filter(member -> member.selection().includes(policy) || spends(member, policy, unconfirmed))
                .toList();
        long unavailable = counted.size();
        long changing = counted.stream()
                .filter(member ->
                        unconfirmed.contains(member.name()) || (holdsSlot.test(member) && !member.isAgentLost()))
                .count();
        long settling = counted.stream()
                .filter(member -> !unconfirmed.contains(member.name()) && !member.isInTransition())
                .filter(member -> settlesAt(member, now).isPresent())
                .count();
        long budget = policy.getSpec().rollout().maxUnavailable().outOf(own.size());
        boolean proven = members.stream()
                .anyMatch(member -> hasChangedTo(member, revision) && !member.isDown() && !member.isInTransition());
        boolean onTrial = members.stream()
                .anyMatch(member -> hasChangedTo(member, revision)
                        && member.node().ready()
                        && member.request().isEmpty());
        var gate = new RolloutGate(
                policy,
                Math.max(
                        RolloutGate.asPublished(policy).failedNodes(),
                        members.stream()
                                .filter(member -> RevisionPinning.hasFailed(member, policy))
                                .count()));
        var turns = new RolloutScheduler(new ArrayList<>(), new ArrayList<>());
        for (var member : asking(policy, members, line, now)) {
            var why = gate.closedTo(member)
                    .or(() -> gate.outsideWindows(member.node(), now))
                    .or(() -> line.obstacle(member));
            if (why.isEmpty() && !unconfirmed.contains(member.name())) {
                // A node that is down needs no slot, so a fix can always reach it. It may still run pods, though, so no
                // more
                // nodes change at once than the budget allows.
                boolean justBooted = settlesAt(member, now).isPresent();
                boolean hasRoom =
                        justBooted ? unavailable - settling < budget : member.isDown() || unavailable < budget;
                if (changing >= budget || !hasRoom) {
                    why = Optional.of(line.explain(member, noSlot(policy, member)));
                } else if (!proven && (changing > 0 || onTrial) && asksFor(member, revision)) {
                    why = Optional.of(line.explain(member, afterCanary(member, revision)));
                } else {
                    why = unfit.apply(member);
                }
                if (why.isEmpty()) {
                    changing++;
                    settling -= justBooted ? 1 : 0;
                    unavailable += member.isDown() ? 0 : 1;
                }
            }
            why.ifPresentOrElse(
                    finding -> turns.refused.add(new Refusal(member, finding)), () -> turns.granted.add(member));
        }
        return turns;
    }

    /**
     * Present while a node that offers no GPUs may only be starting its operands. Until then it needs a slot like any
     * other, or a reboot would be a way around the budget.
     */
    public static Optional<Instant> settlesAt(ManagedNode member, Instant now) {
        return member.report()
                .filter(report -> member.node().ready() && !report.serving() && !report.halfChanged())
                .flatMap(report -> member.condition(Condition.AGENT_READY))
                .filter(Condition::isTrue)
                .map(agent -> agent.lastTransitionTime().plus(TO_SETTLE))
                .filter(now::isBefore);
    }

    private static List<ManagedNode> asking(
            GpuNodePolicy policy, List<ManagedNode> members, RolloutQueue line, Instant now) {
        var revision = policy.revision();
        return members.stream()
                .filter(member -> member.selection().policy().isPresent()
                        && member.skew().isEmpty()
                        && policy.name().equals(member.spec().policy()))
                .filter(member -> (asksFor(member, revision)
                                || member.requestsReapply()
                                || (member.request().isPresent() && RevisionPinning.hasFailed(member, policy)))
                        && !member.isInTransition())
                // A policy that leaves its nodes as they are starts nothing, even on a node whose spec has yet to show
                // that.
                .filter(member -> !policy.leaving() || policy.restoring() || member.requestsReapply())
                .filter(member -> member.condition(Condition.AGENT_READY)
                        .filter(Condition::isTrue)
                        .isPresent())
                .filter(member -> Optional.ofNullable(member.spec().deferral())
                        .map(Deferral::notBefore)
                        .filter(now::isBefore)
                        .isEmpty())
                .sorted(line.order())
                .toList();
    }

    private static boolean asksFor(ManagedNode member, String revision) {
        return member.request()
                .filter(request -> request.revision().equals(revision))
                .isPresent();
    }

    private static StatusReason noSlot(GpuNodePolicy policy, ManagedNode member) {
        return StatusReason.of(
                Reason.WAITING_FOR_BUDGET,
                "Node " + member.name() + " waits its turn: the other nodes of policy " + policy.name()
                        + " that are changing or down use up spec.rollout.maxUnavailable ("
                        + policy.getSpec().rollout().maxUnavailable().toJson() + "). Wait, mend them, or raise it.");
    }

    private static StatusReason afterCanary(ManagedNode member, String revision) {
        return StatusReason.of(
                Reason.WAITING_FOR_BUDGET,
                "Node " + member.name() + " waits for the canary: the first node goes to revision " + revision
                        + " alone, and the rest follow once it advertises its GPUs. If that lasts, see what that node reports.");
    }

    /** A node that matched the revision without any step has proved nothing about it. */
    public static boolean hasChangedTo(ManagedNode member, String revision) {
        return member.hasApplied(revision)
                && member.report().stream()
                        .flatMap(report -> report.history().stream())
                        .anyMatch(past ->
                                past.revision().equals(revision) && past.outcome() == PastTransition.Outcome.SUCCEEDED);
    }

    private static boolean spends(ManagedNode member, GpuNodePolicy policy, Set<String> unconfirmed) {
        var grant = member.spec().grant();
        return grant != null
                ? grant.policy().equals(policy.name())
                : unconfirmed.contains(member.name())
                        && policy.name().equals(member.spec().policy());
    }
}
