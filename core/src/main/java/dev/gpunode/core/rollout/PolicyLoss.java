package dev.gpunode.core.rollout;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.Deferral;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.fleet.ManagedNode;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Optional;

/**
 * A node that loses its policy waits before another policy may disrupt it. The policy may be about to be created again, or a label may
 * have been removed by mistake. A node that a policy of higher priority takes over does not wait.
 */
public record PolicyLoss(ManagedNode managed, Instant now) {
    private static final Duration GRACE_PERIOD = Duration.ofMinutes(2);

    /** The deferral that the node's spec must hold. */
    public Optional<Deferral> deferral() {
        var next = managed.policy().map(GpuNodePolicy::name);
        var applied = managed.applied().map(ResolvedTarget::assignment);
        if (regainsAPolicy()) {
            return Optional.empty();
        }
        var former = managed.spec().policy();
        if (former == null && next.isPresent() && managed.hasReason(Condition.READY, Reason.POLICY_CONFLICT)) {
            // The spec names no policy during a conflict.
            former = applied.map(Assignment::policy).orElse(null);
        }
        if (former != null
                && !managed.selection().isSelectedBy(former)
                && applied.filter(Assignment::restores).isEmpty()) {
            return Optional.of(start(former, now));
        }
        var earlier = lostBeforeTheGpuNodeExisted();
        if (earlier.isPresent() && endsAt().isEmpty()) {
            return earlier;
        }
        // Without a policy, an expired deferral delays nothing, so removing it is not worth a write.
        return next.isEmpty() || endsAt().isPresent() ? stored() : Optional.empty();
    }

    /**
     * Whether the node moves back to the policy that it has applied, or up from it to one of higher priority. It is not enough that the
     * node has applied its present policy, because a revision that is already in place is applied without a grant.
     */
    private boolean regainsAPolicy() {
        var next = managed.policy().map(GpuNodePolicy::name).orElse(null);
        var former = managed.spec().policy();
        return next != null
                && !next.equals(former)
                && managed.applied()
                        .map(target -> target.assignment().policy())
                        .filter(managed.selection()::isSelectedBy)
                        .filter(applied -> applied.equals(next) || applied.equals(former))
                        .isPresent();
    }

    public Optional<Instant> endsAt() {
        return stored().map(Deferral::notBefore).filter(now::isBefore);
    }

    /** After gpunode is installed again, only the agent's first report shows the former policy. The wait counts from the GpuNode's creation. */
    Optional<Deferral> lostBeforeTheGpuNodeExisted() {
        var applied = managed.applied().map(ResolvedTarget::assignment).orElse(null);
        var gpuNode = managed.gpuNode();
        if (applied == null
                || gpuNode == null
                || applied.restores()
                || managed.policy().isEmpty()
                || managed.selection().isSelectedBy(applied.policy())) {
            return Optional.empty();
        }
        var created = Optional.ofNullable(gpuNode.getMetadata().getCreationTimestamp())
                .map(Instant::parse);
        var ends = managed.history().stream().map(PastTransition::endedAt);
        return created.filter(time -> now.isBefore(time.plus(GRACE_PERIOD)) && ends.noneMatch(time::isBefore))
                .map(time -> start(applied.policy(), time));
    }

    private Optional<Deferral> stored() {
        return Optional.ofNullable(managed.spec().deferral()).filter(Deferral::followsLoss);
    }

    private Deferral start(String former, Instant since) {
        var until = since.plus(GRACE_PERIOD).truncatedTo(ChronoUnit.SECONDS);
        var message =
                "Node %s has lost policy %s, so no other policy disrupts it before %s. If that was a mistake, restore the policy or the node's label before then."
                        .formatted(managed.name(), former, until);
        return new Deferral(StatusReason.of(Reason.POLICY_LOST, message), until);
    }
}
