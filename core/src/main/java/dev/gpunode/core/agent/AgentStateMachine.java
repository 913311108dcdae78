package dev.gpunode.core.agent;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.operand.VariableValues;
import dev.gpunode.core.stored.Stored;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * The agent's whole decision. It sees only what is stored and what the host shows, so a fresh process carries on
 * wherever a killed one stopped.
 */
public final class AgentStateMachine {
    private AgentStateMachine() {}

    public static Decision decide(Observation given) {
        var observed = new LostDriverPod(given).observed();
        var journal = observed.node().journal();
        var unreadable = unreadable(observed, journal);
        if (unreadable.isPresent()) {
            return AgentReports.blocked(observed, List.of(unreadable.get()));
        }
        // An open journal is its own authority: the spec is not read again until it is closed.
        return journal.readable()
                .map(open ->
                        withoutValues(observed, open).orElseGet(() -> new TransitionRunner(observed, open).decide()))
                .or(() -> new LostDriverPod(observed).note())
                .or(() -> tidy(observed))
                .or(() -> despiteUnknownSpec(observed))
                .or(() -> new UninstallHandler(observed).decide())
                .or(() -> new OrphanedPauses(observed).restoring())
                .orElseGet(() -> new TransitionStarter(observed).decide());
    }

    /** A node that asks for a grant has a change to plan, so deciding once without an inspection can be spared. */
    public static boolean isSureToInspect(Observation observed) {
        return observed.published() != null
                && observed.published().request() != null
                && !observed.node().hasJournal()
                && observed.writes().inFlight() == null
                && observed.writes().unloadingSince() == null;
    }

    /** A journal of format 1 may wait a long time for its next change. */
    private static Optional<Decision> withoutValues(Observation observed, Journal journal) {
        return Optional.ofNullable(observed.node().annotations().get(WellKnownKeys.JOURNAL))
                .filter(stored -> VariableValues.areIn(stored) && !stored.equals(journal.write()))
                .map(stored -> new Decision.Patch(
                        NodeChange.NONE.annotate(WellKnownKeys.JOURNAL, journal.write()),
                        "take the variables' values out of the journal"));
    }

    private static Optional<StatusReason> unreadable(Observation observed, Stored<Journal> journal) {
        var halted =
                ". Host work has stopped, and it is left as it is. If a newer gpunode wrote it, run that release again;";
        if (journal instanceof Stored.Unreadable<Journal> bad) {
            return Optional.of(
                    StatusReason.of(
                            Reason.JOURNAL_UNREADABLE,
                            "The annotation " + WellKnownKeys.JOURNAL + " on " + observed.where() + " " + bad.problem()
                                    + halted
                                    + " otherwise save a copy and remove it, and the agent recovers from its mirror on the host."));
        }
        if (observed.stored() instanceof Stored.Unreadable<AgentCheckpoint> bad) {
            return Optional.of(StatusReason.of(
                    Reason.JOURNAL_UNREADABLE,
                    "The file /" + AgentCheckpoint.PATH + " on " + observed.where() + " " + bad.problem() + halted
                            + " otherwise move it away, and the agent recovers from the journal and its last report."));
        }
        return Optional.empty();
    }

    /** Nothing in a spec that is only partly known is followed. The applied target is still put back, as on a node with no policy. */
    private static Optional<Decision> despiteUnknownSpec(Observation observed) {
        if (observed.unknownInSpec().isEmpty()) {
            return Optional.empty();
        }
        var unassigned = observed.unassigned();
        var decision = new TransitionStarter(unassigned).decide();
        if (!(decision instanceof Decision.Report rest)) {
            return Optional.of(decision);
        }
        var unknown = StatusReason.of(
                Reason.UNKNOWN_SPEC_FIELD,
                "The GpuNode of " + observed.where() + " has " + Messages.some(observed.unknownInSpec())
                        + ", which the release of its agent does not know, so the node is left as it is."
                        + " Upgrade the agent, or remove that from the policy or the GpuNode.");
        var others = rest.report().blockers().stream()
                .filter(blocker -> blocker.reason() != Reason.UNKNOWN_SPEC_FIELD)
                .toList();
        return Optional.of(AgentReports.blocked(
                unassigned, Stream.concat(Stream.of(unknown), others.stream()).toList()));
    }

    /** Brings the Node and the mirror back into step when there is no annotation. */
    private static Optional<Decision> tidy(Observation observed) {
        var checkpoint = observed.checkpoint();
        var labels = observed.node().labels();
        var lost = checkpoint.journal();
        if (lost != null && lost.acting() && !checkpoint.hasEnded(lost)) {
            return Optional.of(new Decision.Patch(
                    Housekeeping.pauseAgain(observed, lost), "put the journal back from the mirror"));
        }
        if (observed.writes().inFlight() != null) {
            return Optional.of(AgentReports.blocked(
                    observed,
                    List.of(Blockers.stuckWrite(observed, observed.writes().inFlight()))));
        }
        if (lost != null) {
            return Optional.of(new Decision.Save(checkpoint.withJournal(null)));
        }
        // A tool that paused on top of us puts our value back when it is done.
        if (!LabelPause.toRestore(checkpoint.labels(), labels).isEmpty()) {
            return Optional.of(new Decision.Patch(
                    LabelPause.restore(checkpoint.labels(), labels), "restore labels from the mirror"));
        }
        return Optional.of(forgetting(observed, checkpoint))
                .filter(less -> !less.equals(checkpoint))
                .<Decision>map(Decision.Save::new)
                .or(() -> Housekeeping.markers(observed, checkpoint.applied(), null))
                .or(() -> Housekeeping.revalidation(observed))
                .or(() -> new PluginRestarts(observed).decide())
                .or(() -> Housekeeping.createdLabels(observed));
    }

    /** A retry forgets failures and missing cards. A failure also goes once neither spec nor host is at its revision. Missing cards are noted. */
    private static AgentCheckpoint forgetting(Observation observed, AgentCheckpoint checkpoint) {
        var applied = checkpoint.applied();
        var retry = observed.retry();
        if (retry != null && !retry.equals(checkpoint.retry())) {
            var present = applied == null
                    ? null
                    : applied.withCards(applied.cards().stream()
                            .filter(observed.host()::has)
                            .toList());
            return checkpoint.withFailures(List.of(), retry).withApplied(present);
        }
        var wanted = observed.spec().revision();
        var thisBoot = checkpoint.failures().stream()
                .filter(failure -> failure.onlyInBoot() == null
                        || failure.onlyInBoot().equals(observed.host().bootId()))
                .toList();
        var kept = thisBoot.stream()
                .filter(failure -> wanted == null
                        || failure.halfChanged()
                        || failure.revision().equals(wanted)
                        || (applied != null && failure.revision().equals(applied.revision())))
                .toList();
        return checkpoint.withFailures(kept, retry).notingLost(observed.host());
    }
}
