package dev.gpunode.core.rollout;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.policy.RememberedRollout;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Decides when a node is assigned another revision than the current one of its policy.
 *
 * <p>An agent forgets a failure as soon as it gets another revision. A node therefore keeps the revision that failed on it, or that it
 * is changing to, while the policy asks the same of the hosts. A new node is set up with the last good revision while the current one
 * may not start. After that, it waits like any other node.
 */
public final class RevisionPinning {
    private RevisionPinning() {}

    /** The assignment that the node's spec must hold. */
    public static Optional<Assignment> assignment(ManagedNode managed, @Nullable Assignment lastGood) {
        var current = managed.selection().assignment();
        var policy = managed.policy().orElse(null);
        if (policy == null || policy.leaving()) {
            return current;
        }
        var given = managed.spec().assignment();
        var target = policy.resolvedSpec().target();
        if (given != null && !given.revision().equals(policy.revision()) && asksTheSame(given, policy)) {
            // The targets must be equal, because a new toleration or pull secret may be what the transition waits for.
            if (managed.hasFailed(given.revision())
                    || (isChanging(managed, given) && given.target().equals(target))) {
                return Optional.of(given);
            }
        }
        if (lastGood == null
                || !RolloutGate.asPublished(policy).isClosed()
                || lastGood.target().equals(target)) {
            return current;
        }
        if (managed.report().isEmpty()) {
            // Only the agent can tell a new host from a host whose Node was created again.
            return Optional.empty();
        }
        boolean isNew = isUnused(managed) || isBeingSetUp(managed, policy, lastGood.revision());
        return isNew ? Optional.of(lastGood) : current;
    }

    /** Whether the assignment asks the same of a host as the policy does now. */
    public static boolean asksTheSame(Assignment assignment, GpuNodePolicy policy) {
        return !assignment.restores()
                && !policy.leaving()
                && assignment.policy().equals(policy.name())
                && RememberedRollout.hashOf(assignment.target())
                        .equals(RememberedRollout.targetOf(policy.resolvedSpec()));
    }

    /** Whether the node reports a failure of what the policy asks of it, under any revision. */
    public static boolean hasFailed(ManagedNode managed, GpuNodePolicy policy) {
        var given = managed.spec().assignment();
        return managed.hasFailed(policy.revision())
                || (given != null && managed.hasFailed(given.revision()) && asksTheSame(given, policy));
    }

    /** Whether the node is assigned the last good revision instead of the current one. */
    public static boolean hasLastGood(ManagedNode managed, GpuNodePolicy policy) {
        var good = RememberedRollout.lastGoodOf(policy).orElse(null);
        return good != null
                && !policy.leaving()
                && !good.equals(policy.revision())
                && isBeingSetUp(managed, policy, good)
                && RolloutGate.asPublished(policy).isClosed();
    }

    /** The agent may report the end of a change after it has closed the journal. */
    private static boolean isChanging(ManagedNode managed, Assignment given) {
        return managed.node().hasJournal()
                || managed.reports(report -> given.revision().equals(report.revision())
                        && !report.converged()
                        && report.request() == null
                        && report.blockers().isEmpty());
    }

    private static boolean isUnused(ManagedNode managed) {
        var given = managed.spec().assignment();
        boolean isNew = managed.applied().isEmpty() && managed.changes().isEmpty();
        return isNew && !managed.isInTransition() && (given == null || !isChanging(managed, given));
    }

    /** The set-up lasts until the node is Ready and has lost its startup taint. A node that waits for a grant would keep that taint. */
    private static boolean isBeingSetUp(ManagedNode managed, GpuNodePolicy policy, String revision) {
        var given = managed.spec().assignment();
        var report = managed.status().report();
        if (given == null
                || report == null
                || !given.policy().equals(policy.name())
                || !given.revision().equals(revision)) {
            return false;
        }
        // A grant for a reset or a reboot does not end the set-up. Another revision would revoke it.
        var grant = managed.spec().grant();
        if ((grant != null && !grant.scope().keepsTarget())
                || managed.changes().stream().anyMatch(past -> past.grant() != null)) {
            return false;
        }
        boolean done = report.converged()
                && managed.hasReason(Condition.READY, Reason.CONVERGED)
                && !managed.node().hasTaint(given.target().software().startupTaint());
        return report.applied() == null || (report.applied().revision().equals(revision) && !done);
    }
}
