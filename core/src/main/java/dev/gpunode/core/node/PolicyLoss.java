package dev.gpunode.core.node;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.Deferral;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.fleet.ManagedNode;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Optional;

/**
 * A node that loses its policy waits before another may disrupt it. The policy may only have been deleted to be created again, or a
 * label removed by mistake. A node that a policy of higher priority takes over has lost nothing.
 */
record PolicyLoss(ManagedNode member, Instant now) {

    private static final Duration GRACE = Duration.ofMinutes(2);

    /** The wait that the node's spec is to hold. */
    Optional<Deferral> deferral() {
        var next = member.selection().policy().map(GpuNodePolicy::name);
        var applied = member.report().map(AgentReport::applied).map(ResolvedTarget::assignment);
        if (next.isPresent() && next.equals(applied.map(Assignment::policy))) {
            return Optional.empty();
        }
        var tied = member.condition(Condition.READY)
                .filter(ready -> next.isPresent() && Reason.of(ready.reason()) == Reason.POLICY_CONFLICT);
        return Optional.ofNullable(member.spec().policy())
                .or(() -> tied.flatMap(conflict -> applied).map(Assignment::policy))
                .filter(former -> !member.selection().isSelectedBy(former)
                        && applied.filter(Assignment::restores).isEmpty())
                .map(this::start)
                // With no policy the wait holds nothing up, so its end is not worth a write.
                .or(() -> Optional.ofNullable(member.spec().deferral())
                        .filter(wait -> wait.followsLoss() && (next.isEmpty() || endsAt().isPresent())));
    }

    Optional<Instant> endsAt() {
        return Optional.ofNullable(member.spec().deferral())
                .filter(Deferral::followsLoss)
                .map(Deferral::notBefore)
                .filter(now::isBefore);
    }

    private Deferral start(String former) {
        var until = now.plus(GRACE).truncatedTo(ChronoUnit.SECONDS);
        return new Deferral(
                StatusReason.of(
                        Reason.POLICY_LOST,
                        "Node " + member.name() + " has lost policy " + former
                                + ", so no other policy disrupts it before " + until
                                + ". If that was a mistake, bring the policy or the node's label back by then."),
                until);
    }
}
