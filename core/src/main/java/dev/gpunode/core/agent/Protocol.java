package dev.gpunode.core.agent;
import java.util.stream.Stream;

import dev.gpunode.api.Finding;
import dev.gpunode.api.Names;
import dev.gpunode.api.Phrases;
import dev.gpunode.api.Reason;
import dev.gpunode.core.stored.Stored;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.operand.VariableValues;
import java.util.List;
import java.util.Optional;

/**
 * The agent's whole decision. It sees only what is stored and what the host shows, so a fresh process carries on
 * wherever a killed one stopped.
 */
public final class Protocol {
    private Protocol() {}

    public static Decision decide(Facts given) {
        var facts = new LostDriverPod(given).facts();
        var journal = facts.node().journal();
        var unreadable = unreadable(facts, journal);
        if (unreadable.isPresent()) {
            return Reports.blocked(facts, List.of(unreadable.get()));
        }
        // An open journal is its own authority: the spec is not read again until it is closed.
        return journal.readable()
                .map(open -> withoutValues(facts, open).orElseGet(() -> new OpenTransition(facts, open).decide()))
                .or(() -> new LostDriverPod(facts).note())
                .or(() -> tidy(facts))
                .or(() -> despiteUnknownSpec(facts))
                .or(() -> new Departure(facts).decide())
                .or(() -> new Orphans(facts).restoring())
                .orElseGet(() -> new NextTransition(facts).decide());
    }

    /** A node that asks for a grant has a change to plan, so deciding once without an inspection can be spared. */
    public static boolean isSureToInspect(Facts facts) {
        return facts.published() != null
                && facts.published().request() != null
                && !facts.node().hasJournal()
                && facts.writes().inFlight() == null
                && facts.writes().unloadingSince() == null;
    }

    /** A journal of format 1 may wait a long time for its next change. */
    private static Optional<Decision> withoutValues(Facts facts, Journal journal) {
        return Optional.ofNullable(facts.node().annotations().get(Names.JOURNAL))
                .filter(stored -> VariableValues.areIn(stored) && !stored.equals(journal.write()))
                .map(stored -> new Decision.Patch(
                        NodeChange.NONE.annotate(Names.JOURNAL, journal.write()),
                        "take the variables' values out of the journal"));
    }

    private static Optional<Finding> unreadable(Facts facts, Stored<Journal> journal) {
        var halted =
                ". Host work has stopped, and it is left as it is. If a newer gpunode wrote it, run that release again;";
        if (journal instanceof Stored.Unreadable<Journal> bad) {
            return Optional.of(
                    new Finding(
                            Reason.JOURNAL_UNREADABLE,
                            "The annotation " + Names.JOURNAL + " on " + facts.where() + " " + bad.problem() + halted
                                    + " otherwise save a copy and remove it, and the agent recovers from its mirror on the host."));
        }
        if (facts.stored() instanceof Stored.Unreadable<Mirror> bad) {
            return Optional.of(new Finding(
                    Reason.JOURNAL_UNREADABLE,
                    "The file /" + Mirror.PATH + " on " + facts.where() + " " + bad.problem() + halted
                            + " otherwise move it away, and the agent recovers from the journal and its last report."));
        }
        return Optional.empty();
    }

    /** Nothing in a spec that is only partly known is followed. The applied target is still put back, as on a node with no policy. */
    private static Optional<Decision> despiteUnknownSpec(Facts facts) {
        if (facts.unknownInSpec().isEmpty()) {
            return Optional.empty();
        }
        var unassigned = facts.unassigned();
        var decision = new NextTransition(unassigned).decide();
        if (!(decision instanceof Decision.Report rest)) {
            return Optional.of(decision);
        }
        var unknown = new Finding(
                Reason.UNKNOWN_SPEC_FIELD,
                "The GpuNode of " + facts.where() + " has " + Phrases.some(facts.unknownInSpec())
                        + ", which the release of its agent does not know, so the node is left as it is."
                        + " Upgrade the agent, or remove that from the policy or the GpuNode.");
        var others = rest.report().blockers().stream().filter(blocker -> blocker.reason() != Reason.UNKNOWN_SPEC_FIELD).toList();
        return Optional.of(Reports.blocked(unassigned, Stream.concat(Stream.of(unknown), others.stream()).toList()));
    }

    /** Brings the Node and the mirror back into step when there is no annotation. */
    private static Optional<Decision> tidy(Facts facts) {
        var mirror = facts.mirror();
        var labels = facts.node().labels();
        var lost = mirror.journal();
        if (lost != null && lost.acting() && !mirror.hasEnded(lost)) {
            return Optional.of(
                    new Decision.Patch(Housekeeping.pauseAgain(facts, lost), "put the journal back from the mirror"));
        }
        if (facts.writes().inFlight() != null) {
            return Optional.of(Reports.blocked(
                    facts, List.of(Obstacles.stuckWrite(facts, facts.writes().inFlight()))));
        }
        if (lost != null) {
            return Optional.of(new Decision.Save(mirror.withJournal(null)));
        }
        // A tool that paused on top of us puts our value back when it is done.
        if (!LabelPause.toRestore(mirror.labels(), labels).isEmpty()) {
            return Optional.of(
                    new Decision.Patch(LabelPause.restore(mirror.labels(), labels), "restore labels from the mirror"));
        }
        return Optional.of(forgetting(facts, mirror))
                .filter(less -> !less.equals(mirror))
                .<Decision>map(Decision.Save::new)
                .or(() -> Housekeeping.markers(facts, mirror.applied(), null))
                .or(() -> Housekeeping.revalidation(facts))
                .or(() -> new Shortages(facts).decide())
                .or(() -> Housekeeping.createdLabels(facts));
    }

    /** A retry forgets failures and missing cards. A failure also goes once neither spec nor host is at its revision. Missing cards are noted. */
    private static Mirror forgetting(Facts facts, Mirror mirror) {
        var applied = mirror.applied();
        var retry = facts.retry();
        if (retry != null && !retry.equals(mirror.retry())) {
            var present = applied == null ? null : applied.withCards(applied.cards().stream().filter(facts.host()::has).toList());
            return mirror.withFailures(List.of(), retry).withApplied(present);
        }
        var wanted = facts.spec().revision();
        var thisBoot = mirror.failures().stream().filter(failure -> failure.onlyInBoot() == null
                        || failure.onlyInBoot().equals(facts.host().bootId())).toList();
        var kept = thisBoot.stream().filter(failure -> wanted == null
                        || failure.halfChanged()
                        || failure.revision().equals(wanted)
                        || (applied != null && failure.revision().equals(applied.revision()))).toList();
        return mirror.withFailures(kept, retry).notingLost(facts.host());
    }
}
