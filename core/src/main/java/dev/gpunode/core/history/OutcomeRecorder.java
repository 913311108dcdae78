package dev.gpunode.core.history;

import dev.gpunode.api.Messages;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.HealthReport;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.history.RevisionOutcome.Failure;
import dev.gpunode.core.rollout.RevisionPinning;
import dev.gpunode.core.rollout.RolloutGate;
import dev.gpunode.core.status.PolicyStatusBuilder;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Updates the outcomes of a policy's revisions from what its nodes report.
 *
 * @param nodes the nodes of the policy
 * @param fleet finds any node by its name, because a failed node may have left the policy
 */
public record OutcomeRecorder(
        GpuNodePolicy policy,
        RevisionHistory history,
        FleetSummary nodes,
        Function<String, Optional<ManagedNode>> fleet) {
    /** These limits keep an outcome well within the size limit of an object's annotations. */
    private static final int MAX_FAILURES = 400;

    private static final int MAX_CAUSE_LENGTH = 500;

    /** The revisions whose outcome has changed. */
    public List<Revision> changed() {
        var changed = new ArrayList<Revision>();
        var currentId = policy.revision();
        for (var revision : history.readable()) {
            var before = revision.result();
            // If a revision was applied several times, only its newest copy gets the success.
            boolean succeeded = before.succeeded()
                    || (nodes.members().stream().anyMatch(node -> node.proves(revision.id()))
                            && history.find(revision.id()).equals(Optional.of(revision)));
            boolean current = revision.id().equals(currentId)
                    && revision.number() == history.all().get(0).number();
            var after = current ? ofCurrent(revision, succeeded) : before.withSucceeded(succeeded);
            if (!after.equals(before)) {
                changed.add(revision.with(after));
            }
        }
        return changed;
    }

    private RevisionOutcome ofCurrent(Revision revision, boolean succeeded) {
        var before = revision.result();
        var retry = policy.getMetadata().getAnnotations().getOrDefault(WellKnownKeys.RETRY, before.retry());
        var failures = new TreeMap<String, Failure>();
        if (Objects.equals(retry, before.retry())) {
            rememberedFailures(before).forEach(failure -> failures.put(failure.node(), failure));
        }
        var cause = failures.isEmpty() ? null : before.cause();
        for (var node : nodes.members()) {
            if (!RevisionPinning.hasFailed(node, policy)) {
                continue;
            }
            var last = node.changes().stream()
                    .filter(past -> past.outcome() != PastTransition.Outcome.SUCCEEDED)
                    .reduce((earlier, later) -> later);
            if (failures.size() < MAX_FAILURES || failures.containsKey(node.name())) {
                // A revision that fails in its soak has only transitions that succeeded.
                var transition = last.or(() -> node.changes().stream().reduce((earlier, later) -> later))
                        .map(PastTransition::id)
                        .orElse(null);
                failures.put(node.name(), new Failure(node.name(), transition, retryOf(node)));
            }
            var why = node.health()
                    .map(HealthReport::soak)
                    .map(HealthReport.Soaking::failure)
                    .or(() -> last.map(PastTransition::cause));
            if (cause == null && why.isPresent()) {
                cause = Messages.clip("Node " + node.name() + " failed. " + why.get(), MAX_CAUSE_LENGTH);
            }
        }
        boolean completed = before.completed() || (failures.isEmpty() && isComplete(succeeded));
        var rollout = policy.getSpec().rollout();
        var edited = rollout.equals(revision.spec().rollout()) ? null : rollout;
        return new RevisionOutcome(succeeded, completed, List.copyOf(failures.values()), cause, retry, edited);
    }

    /** Nodes may match a revision without any step. That does not complete a revision that was never allowed to start. */
    private boolean isComplete(boolean succeeded) {
        boolean mayStart = !new RolloutGate(policy, 0).isClosed();
        return nodes.members().stream().anyMatch(node -> node.hasApplied(policy.revision()))
                && nodes.members().stream()
                        .allMatch(node -> PolicyStatusBuilder.isReady(policy, node) && !node.isSoaking())
                && (succeeded || mayStart || history.lastGood().isEmpty());
    }

    /**
     * A failure still counts after its node was deleted or has left the policy.
     *
     * @implNote Rule: halt-outlives-node
     */
    private List<Failure> rememberedFailures(RevisionOutcome before) {
        return before.failures().stream()
                .flatMap(failure -> stillCounting(failure).stream())
                .toList();
    }

    /** Empty after an admin has retried the node, or after the same host has recovered from the failure. */
    private Optional<Failure> stillCounting(Failure failure) {
        var node = fleet.apply(failure.node()).orElse(null);
        boolean retried = node != null && retryOf(node) != null && !Objects.equals(retryOf(node), failure.retry());
        if (retried || (node != null && hasOvercome(node))) {
            return Optional.empty();
        }
        var assignment = node == null ? null : node.spec().assignment();
        if (node == null || assignment == null) {
            return Optional.of(failure);
        }
        if (!RevisionPinning.asksTheSame(assignment, policy)) {
            return Optional.of(new Failure(failure.node(), null, failure.retry()));
        }
        boolean recovered = failure.transition() == null
                ? node.proves(policy.revision())
                : node.reports(report -> assignment.revision().equals(report.revision()))
                        && node.changes().stream().anyMatch(past -> past.id().equals(failure.transition()));
        return recovered && !RevisionPinning.hasFailed(node, policy) ? Optional.empty() : Optional.of(failure);
    }

    /** The retry may succeed just as the node moves to another policy, and then only its history shows that. */
    private boolean hasOvercome(ManagedNode node) {
        var attempts = node.changes().stream().filter(past -> past.revision().equals(policy.revision()));
        var successes = attempts.map(past -> past.outcome() == PastTransition.Outcome.SUCCEEDED)
                .toList();
        return successes.contains(false) && successes.get(successes.size() - 1) && !node.hasApplied(policy.revision());
    }

    private static @Nullable String retryOf(ManagedNode node) {
        return node.node().annotations().get(WellKnownKeys.RETRY);
    }
}
