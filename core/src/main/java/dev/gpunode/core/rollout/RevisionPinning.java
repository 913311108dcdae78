package dev.gpunode.core.rollout;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.RolloutMemory;
import dev.gpunode.core.fleet.ManagedNode;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * When a node is assigned another revision than its policy's current one.
 *
 * <p>An agent forgets a failure as soon as it is given another revision. So a node stays at the revision that failed on it, or that it
 * is changing to, for as long as the policy asks the same of the hosts. And a new node is set up with the last good revision while the
 * current one may not start. After that it waits like any other.
 */
public final class RevisionPinning {

    private RevisionPinning() {}

    /** What the node is to do. */
    public static Optional<Assignment> assignment(ManagedNode member, @Nullable Assignment lastGood) {
        var current = member.selection().assignment();
        var policy = member.selection()
                .policy()
                .filter(governing -> !governing.leaving())
                .orElse(null);
        if (policy == null) {
            return current;
        }
        var given = member.spec().assignment();
        if (given != null
                && !given.revision().equals(policy.revision())
                && asksTheSame(given, policy)
                && (member.hasFailed(given.revision()) // A new toleration or pull secret may be what a transition is
                        // waiting for.
                        || (isChanging(member, given)
                                && given.target().equals(policy.getSpec().target())))) {
            return Optional.of(given);
        }
        if (lastGood == null
                || !RolloutGate.asPublished(policy).isClosed()
                || lastGood.target().equals(policy.getSpec().target())) {
            return current;
        }
        if (member.report().isEmpty()) {
            // Only its agent can tell a new host from one whose Node was made again.
            return Optional.empty();
        }
        return isUnused(member) || isBeingSetUp(member, policy, lastGood.revision()) ? Optional.of(lastGood) : current;
    }

    public static boolean asksTheSame(Assignment assignment, GpuNodePolicy policy) {
        return !assignment.restores()
                && !policy.leaving()
                && assignment.policy().equals(policy.name())
                && RolloutMemory.hashOf(assignment.target()).equals(RolloutMemory.targetOf(policy.getSpec()));
    }

    /** Whether the node reports that it failed at what the policy asks of it, under whichever revision. */
    public static boolean hasFailed(ManagedNode member, GpuNodePolicy policy) {
        var given = member.spec().assignment();
        return member.hasFailed(policy.revision())
                || (given != null && member.hasFailed(given.revision()) && asksTheSame(given, policy));
    }

    /** Whether the node has the last good revision in place of the current one. */
    public static boolean hasLastGood(ManagedNode member, GpuNodePolicy policy) {
        return !policy.leaving()
                && RolloutMemory.lastGoodOf(policy)
                        .filter(good -> !good.equals(policy.revision())
                                && isBeingSetUp(member, policy, good)
                                && RolloutGate.asPublished(policy).isClosed())
                        .isPresent();
    }

    /** The agent's report of the end may come after the journal has gone. */
    private static boolean isChanging(ManagedNode member, Assignment given) {
        return member.node().hasJournal()
                || member.report()
                        .filter(report -> given.revision().equals(report.revision())
                                && !report.converged()
                                && report.request() == null
                                && report.blockers().isEmpty())
                        .isPresent();
    }

    private static boolean isUnused(ManagedNode member) {
        var given = member.spec().assignment();
        return !member.isInTransition()
                && (given == null || !isChanging(member, given))
                && member.report()
                        .filter(report ->
                                report.applied() == null && report.history().isEmpty())
                        .isPresent();
    }

    /** It lasts until the node is Ready and has lost its startup taint, which no waiting node does. */
    private static boolean isBeingSetUp(ManagedNode member, GpuNodePolicy policy, String revision) {
        var given = member.spec().assignment();
        var report = member.report().orElse(null);
        if (given == null
                || report == null
                || !given.policy().equals(policy.name())
                || !given.revision().equals(revision)
                || member.spec().grant() != null
                || report.history().stream().anyMatch(past -> past.grant() != null)) {
            return false;
        }
        if (report.applied() == null) {
            return true;
        }
        boolean done = report.converged()
                && member.condition(Condition.READY)
                        .filter(ready -> Reason.of(ready.reason()) == Reason.CONVERGED)
                        .isPresent()
                && member.node().taints().stream()
                        .noneMatch(taint ->
                                taint.getKey().equals(given.target().software().startupTaint()));
        return report.applied().revision().equals(revision) && !done;
    }
}
