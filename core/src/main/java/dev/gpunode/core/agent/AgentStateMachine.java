package dev.gpunode.core.agent;

import dev.gpunode.api.Reason;
import dev.gpunode.api.node.Grant;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.Phase;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Decides what the agent does next. It reads only what is stored and what the host shows, so a new process continues where a killed one
 * stopped. {@link TransitionStarter} opens a journal, and {@link TransitionRunner} takes an open journal to its end.
 */
public final class AgentStateMachine {
    private AgentStateMachine() {}

    public static Decision decide(Observation actual) {
        var observed = LostDriverPod.adjust(actual);
        var journal = observed.node().journal();
        var unreadable = observed.blockers().unreadableState(journal);
        if (unreadable.isPresent()) {
            var health =
                    observed.published() == null ? null : observed.published().health();
            return AgentReports.blocked(observed, List.of(unreadable.get()))
                    .mapReport(report -> report.withHealth(health));
        }
        return new HealthMonitor(observed)
                .updateBefore(() -> AbsentDraDriver.decide(observed, AgentStateMachine::inPhase));
    }

    private static Decision inPhase(Observation observed) {
        return switch (Phase.of(observed.node(), observed.spec(), observed.published())) {
            // It is the operator's turn in all of these but IDLE. The agent keeps its report and request up to date.
            case IDLE, REQUESTED, DRAINING, RELEASING -> betweenTransitions(observed, null);
            case DRAINED -> betweenTransitions(observed, observed.spec().grant());
            // An open journal has its own target. The spec is followed again when the journal is closed.
            case PAUSING, ACTING, ROLLING_BACK, RESTORING ->
                new TransitionRunner(
                                observed, observed.node().journal().readable().orElseThrow())
                        .decide();
        };
    }

    /** A node that has asked for a grant has a change to plan. Its first decision would be {@link Decision.Inspect}, and can be skipped. */
    public static boolean willInspect(Observation observed) {
        var published = observed.published();
        boolean quiet =
                observed.writes().inFlight() == null && observed.writes().unloadingSince() == null;
        return published != null
                && published.request() != null
                && !published.request().reboots()
                && quiet
                && !observed.node().hasJournal();
    }

    /**
     * Whether a decision must be made again with a list of pods from the API server. A transition continues only if no pod is in its way,
     * and the host does not show a pod that has no GPU open. A stale cache would also remove each marker that the live pods had called for.
     * Copying the journal to the state file and closing it do not depend on any pod.
     */
    public static boolean needsLivePods(Observation observed, Decision decision) {
        var journal = observed.node().journal().readable().orElse(null);
        if (journal == null || decision instanceof Decision.Report || decision instanceof Decision.CloseJournal) {
            return false;
        }
        return !(decision instanceof Decision.Save)
                || journal.equals(observed.checkpoint().journal());
    }

    /**
     * Lists the work of a node that has no journal, most urgent first.
     *
     * @param grant the grant for which the node has been drained, if there is one
     */
    private static Decision betweenTransitions(Observation observed, @Nullable Grant grant) {
        var markers = new ValidationMarkers(observed);
        var restarts = new PluginRestarts(observed);
        var decision = LostDriverPod.record(observed)
                .or(() -> finishLastTransition(observed))
                .or(() -> expireFailures(observed))
                .or(() -> Soak.update(observed))
                .or(() -> markers.update(observed.checkpoint().applied(), null))
                .or(restarts::afterIncompleteValidation)
                .or(restarts::afterShortage)
                .or(() -> new OperandLabels(observed).removeUnused())
                .or(() -> ignoreUnknownSpec(observed))
                .or(() -> new UninstallHandler(observed).decide())
                .or(() -> new OrphanedPauses(observed).restore())
                .orElseGet(() -> new TransitionStarter(observed, grant).decide());
        return decision instanceof Decision.Report usual
                ? new MaintenanceStarter(observed, grant, usual).decide()
                : decision;
    }

    /** Brings the Node and the state file into agreement after the journal annotation has gone. */
    private static Optional<Decision> finishLastTransition(Observation observed) {
        var checkpoint = observed.checkpoint();
        var journal = checkpoint.journal();
        if (journal != null && journal.acting() && !checkpoint.hasEnded(journal)) {
            var pause = new OperandLabels(observed).pauseAgain(journal);
            return Optional.of(new Decision.Patch(pause, "recover the journal from the state file"));
        }
        var inFlight = observed.writes().inFlight();
        if (inFlight != null) {
            return Optional.of(
                    AgentReports.blocked(observed, List.of(observed.blockers().stuckWrite(inFlight))));
        }
        if (journal != null) {
            return Optional.of(observed.save(copy -> copy.journal = null));
        }
        // A tool that paused a label during our pause writes our pause value back when it is done.
        var labels = observed.node().labels();
        return LabelPause.toRestore(checkpoint.labels(), labels).isEmpty()
                ? Optional.empty()
                : Optional.of(new Decision.Patch(
                        LabelPause.restore(checkpoint.labels(), labels), "restore labels from the state file"));
    }

    /** Drops the failures that no longer count, and records missing cards. A new retry annotation forgets all failures and missing cards. */
    private static Optional<Decision> expireFailures(Observation observed) {
        var checkpoint = observed.checkpoint();
        var applied = checkpoint.applied();
        var retry = observed.retry();
        if (retry != null && !retry.equals(checkpoint.retry())) {
            return Optional.of(observed.save(copy -> {
                copy.retry = retry;
                copy.failures = List.of();
                copy.soak = checkpoint.soak() == null ? null : checkpoint.soak().retried(observed.now());
                if (applied != null) {
                    var present = applied.cards().stream().filter(observed.host()::has);
                    copy.applied = applied.withCards(present.toList());
                }
            }));
        }
        var updated = checkpoint.plusMissingCards(observed.host()).with(copy -> {
            copy.retry = retry;
            var carried = checkpoint.failures().stream().map(failure -> carryOver(failure, observed));
            copy.failures =
                    carried.filter(failure -> stillCounts(failure, observed)).toList();
        });
        return updated.equals(checkpoint) ? Optional.empty() : Optional.of(new Decision.Save(updated));
    }

    /** A new revision that asks the same of the host would fail in the same way. A failed reapply stays with the applied revision. */
    private static Failure carryOver(Failure failure, Observation observed) {
        var applied = observed.checkpoint().applied();
        var carried = failure.carriedOverTo(observed.spec().assignment());
        boolean ofReapply = applied != null
                && !applied.cards().isEmpty()
                && applied.revision().equals(failure.revision());
        return ofReapply || observed.checkpoint().failureOf(carried.revision()).isPresent() ? failure : carried;
    }

    /**
     * A failure is forgotten when its policy moves on to another target, unless the host is half changed or is at that revision.
     * It is kept while another policy governs the node, because the failed policy may come back.
     */
    private static boolean stillCounts(Failure failure, Observation observed) {
        if (failure.onlyInBoot() != null && !failure.onlyInBoot().equals(observed.bootId())) {
            return false;
        }
        var assigned = observed.spec().assignment();
        var subject = failure.subject();
        var wanted = observed.spec().revision();
        var applied = observed.checkpoint().applied();
        return wanted == null
                || failure.halfChanged()
                || (assigned != null && subject != null && !subject.policy().equals(assigned.policy()))
                || failure.revision().equals(wanted)
                || (applied != null && failure.revision().equals(applied.revision()));
    }

    /** The agent follows no part of a spec that it does not fully know. It still reapplies the applied target, as on a node with no policy. */
    private static Optional<Decision> ignoreUnknownSpec(Observation observed) {
        if (observed.unknownInSpec().isEmpty()) {
            return Optional.empty();
        }
        var unassigned = observed.withoutSpec();
        var decision = new TransitionStarter(unassigned, null).decide();
        if (!(decision instanceof Decision.Report report)) {
            return Optional.of(decision);
        }
        var blockers = new ArrayList<>(report.report().blockers());
        blockers.removeIf(blocker -> blocker.reason() == Reason.UNKNOWN_SPEC_FIELD);
        blockers.add(0, observed.blockers().unknownSpec());
        return Optional.of(AgentReports.blocked(unassigned, blockers));
    }
}
