package dev.gpunode.core.history;

import dev.gpunode.api.Messages;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.Rollout;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.rollout.RevisionPinning;
import dev.gpunode.core.rollout.RolloutGate;
import dev.gpunode.core.rollout.RolloutScheduler;
import dev.gpunode.core.status.PolicyStatusBuilder;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Brings the outcomes of a policy's revisions up to date with what its nodes report.
 *
 * @param roll the policy's nodes
 * @param fleet finds any node, as a failed one may have left the policy
 */
public record OutcomeRecorder(
        GpuNodePolicy policy,
        RevisionHistory history,
        FleetSummary roll,
        Function<String, Optional<ManagedNode>> fleet) {

    /** Keeps the outcome well within what an object's annotations may hold. */
    private static final int MAX_FAILURES = 400;

    private static final int LONGEST_CAUSE = 500;

    /** The revisions whose outcome has changed. */
    public List<Revision> changed() {
        var changed = new ArrayList<Revision>();
        for (var revision : history.readable()) {
            var before = revision.result();
            boolean succeeded = before.succeeded()
                    || (roll.members().stream().anyMatch(member -> proves(member, revision.id()))
                            && history.find(revision.id()).equals(Optional.of(revision)));
            var after = revision.id().equals(policy.revision())
                            && revision.number() == history.all().get(0).number()
                    ? ofCurrent(before, succeeded).withRollout(editedRollout(revision))
                    : new RevisionOutcome(
                            succeeded,
                            before.completed(),
                            before.failures(),
                            before.cause(),
                            before.retry(),
                            before.rollout());
            if (!after.equals(before)) {
                changed.add(revision.with(after));
            }
        }
        return changed;
    }

    private @Nullable Rollout editedRollout(Revision newest) {
        var rollout = policy.getSpec().rollout();
        return rollout.equals(newest.spec().rollout()) ? null : rollout;
    }

    private static boolean proves(ManagedNode member, String revision) {
        return RolloutScheduler.hasChangedTo(member, revision) && !member.isDown() && !member.isInTransition();
    }

    private RevisionOutcome ofCurrent(RevisionOutcome before, boolean succeeded) {
        var asked = policy.getMetadata().getAnnotations().get(WellKnownKeys.RETRY);
        var retry = asked == null ? before.retry() : asked;
        var failures = new TreeMap<String, RevisionOutcome.Failure>();
        if (Objects.equals(retry, before.retry())) {
            before.failures().stream()
                    .map(this::standing)
                    .flatMap(Optional::stream)
                    .forEach(failure -> failures.put(failure.node(), failure));
        }
        var cause = failures.isEmpty() ? null : before.cause();
        for (var member : roll.members().stream()
                .filter(member -> RevisionPinning.hasFailed(member, policy))
                .toList()) {
            var last = lastFailure(member);
            if (failures.size() < MAX_FAILURES || failures.containsKey(member.name())) {
                failures.put(
                        member.name(),
                        new RevisionOutcome.Failure(
                                member.name(), last.map(PastTransition::id).orElse(null), retryOf(member)));
            }
            cause = cause != null
                    ? cause
                    : last.map(PastTransition::cause)
                            .map(text -> Messages.clip("Node " + member.name() + " " + text, LONGEST_CAUSE))
                            .orElse(null);
        }
        return new RevisionOutcome(
                succeeded,
                before.completed() || (failures.isEmpty() && isComplete(succeeded)),
                List.copyOf(failures.values()),
                cause,
                retry);
    }

    /** Nodes may match a revision without any step. That does not make one good which has not been allowed to start. */
    private boolean isComplete(boolean succeeded) {
        return roll.members().stream().anyMatch(member -> member.hasApplied(policy.revision()))
                && roll.members().stream().allMatch(member -> PolicyStatusBuilder.isReady(policy, member))
                && (succeeded
                        || !new RolloutGate(policy, 0).isClosed()
                        || history.lastGood().isEmpty());
    }

    /** Empty once an admin has retried the node, or the same host has got over the failure. A node that is gone takes nothing back. */
    private Optional<RevisionOutcome.Failure> standing(RevisionOutcome.Failure failure) {
        var member = fleet.apply(failure.node()).orElse(null);
        if (member == null) {
            return Optional.of(failure);
        }
        var retry = retryOf(member);
        if (retry != null && !retry.equals(failure.retry())) {
            return Optional.empty();
        }
        var assignment = member.spec().assignment();
        if (assignment == null) {
            return Optional.of(failure);
        }
        if (!RevisionPinning.asksTheSame(assignment, policy)) {
            return Optional.of(new RevisionOutcome.Failure(failure.node(), null, failure.retry()));
        }
        boolean recovered = (failure.transition() == null && proves(member, policy.revision()))
                || member.report()
                        .filter(report -> assignment.revision().equals(report.revision())
                                && report.history().stream()
                                        .anyMatch(past -> past.id().equals(failure.transition())))
                        .isPresent();
        return Optional.of(failure).filter(standing -> !recovered || RevisionPinning.hasFailed(member, policy));
    }

    private static Optional<PastTransition> lastFailure(ManagedNode member) {
        return member.report().stream()
                .flatMap(report -> report.history().stream())
                .filter(past -> past.outcome() != PastTransition.Outcome.SUCCEEDED)
                .reduce((earlier, later) -> later);
    }

    private static @Nullable String retryOf(ManagedNode member) {
        return member.node().annotations().get(WellKnownKeys.RETRY);
    }
}
