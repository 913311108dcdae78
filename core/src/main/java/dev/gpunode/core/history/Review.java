package dev.gpunode.core.history;

import dev.gpunode.api.Names;
import dev.gpunode.api.Phrases;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.Rollout;
import dev.gpunode.core.fleet.Member;
import dev.gpunode.core.fleet.Roll;
import dev.gpunode.core.rollout.Gate;
import dev.gpunode.core.rollout.Pins;
import dev.gpunode.core.rollout.Turns;
import dev.gpunode.core.status.PolicySummary;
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
public record Review(GpuNodePolicy policy, History history, Roll roll, Function<String, Optional<Member>> fleet) {

    /** Keeps the outcome well within what an object's annotations may hold. */
    private static final int MOST_FAILURES = 400;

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
                    : new Outcome(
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

    private static boolean proves(Member member, String revision) {
        return Turns.hasChangedTo(member, revision) && !member.isDown() && !member.isInTransition();
    }

    private Outcome ofCurrent(Outcome before, boolean succeeded) {
        var asked = policy.getMetadata().getAnnotations().get(Names.RETRY);
        var retry = asked == null ? before.retry() : asked;
        var failures = new TreeMap<String, Outcome.Failure>();
        if (Objects.equals(retry, before.retry())) {
            before.failures().stream().map(this::standing).flatMap(Optional::stream).forEach(failure -> failures.put(failure.node(), failure));
        }
        var cause = failures.isEmpty() ? null : before.cause();
        for (var member : roll.members().stream().filter(member -> Pins.hasFailed(member, policy)).toList()) {
            var last = lastFailure(member);
            if (failures.size() < MOST_FAILURES || failures.containsKey(member.name())) {
                failures.put(
                        member.name(),
                        new Outcome.Failure(
                                member.name(), last.map(PastTransition::id).orElse(null), retryOf(member)));
            }
            cause = cause != null
                    ? cause
                    : last.map(PastTransition::cause)
                            .map(text -> Phrases.clip("Node " + member.name() + " " + text, LONGEST_CAUSE))
                            .orElse(null);
        }
        return new Outcome(
                succeeded,
                before.completed() || (failures.isEmpty() && isComplete(succeeded)),
                List.copyOf(failures.values()),
                cause,
                retry);
    }

    /** Nodes may match a revision without any step. That does not make one good which has not been allowed to start. */
    private boolean isComplete(boolean succeeded) {
        return roll.members().stream().anyMatch(member -> member.hasApplied(policy.revision()))
                && roll.members().stream().allMatch(member -> PolicySummary.isReady(policy, member))
                && (succeeded
                        || !new Gate(policy, 0).isClosed()
                        || history.lastGood().isEmpty());
    }

    /** Empty once an admin has retried the node, or the same host has got over the failure. A node that is gone takes nothing back. */
    private Optional<Outcome.Failure> standing(Outcome.Failure failure) {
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
        if (!Pins.asksTheSame(assignment, policy)) {
            return Optional.of(new Outcome.Failure(failure.node(), null, failure.retry()));
        }
        boolean recovered = (failure.transition() == null && proves(member, policy.revision()))
                || member.report()
                        .filter(report -> assignment.revision().equals(report.revision())
                                && report.history().stream().anyMatch(past -> past.id().equals(failure.transition())))
                        .isPresent();
        return Optional.of(failure).filter(standing -> !recovered || Pins.hasFailed(member, policy));
    }

    private static Optional<PastTransition> lastFailure(Member member) {
        return member.report().stream()
                .flatMap(report -> report.history().stream())
                .filter(past -> past.outcome() != PastTransition.Outcome.SUCCEEDED)
                .reduce((earlier, later) -> later);
    }

    private static @Nullable String retryOf(Member member) {
        return member.node().annotations().get(Names.RETRY);
    }
}
