package dev.gpunode.core.agent;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.stored.Stored;
import java.time.Duration;
import java.util.Collection;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Predicate;

/** Finds and describes what keeps a transition from starting or continuing. */
final class Blockers {
    private static final Duration MODULE_UNLOAD_TIMEOUT = Duration.ofSeconds(20);

    private Blockers() {}

    static Optional<StatusReason> unreadableState(Observation observed, Stored<Journal> journal) {
        var message =
                "%s on %s %s. The agent does not change it or the host. If a newer release of gpunode wrote it, run that release again. %s";
        if (journal instanceof Stored.Unreadable<Journal> bad) {
            var remedy =
                    "Otherwise, save a copy and remove it. The agent then recovers from its state file on the host.";
            return Optional.of(StatusReason.of(
                    Reason.JOURNAL_UNREADABLE,
                    message.formatted(
                            "The annotation " + WellKnownKeys.JOURNAL, observed.where(), bad.problem(), remedy)));
        }
        if (observed.stored() instanceof Stored.Unreadable<AgentCheckpoint> bad) {
            var remedy = "Otherwise, move it away. The agent then recovers from the journal and its last report.";
            return Optional.of(StatusReason.of(
                    Reason.JOURNAL_UNREADABLE,
                    message.formatted("The file /" + AgentCheckpoint.PATH, observed.where(), bad.problem(), remedy)));
        }
        return Optional.empty();
    }

    static StatusReason unknownSpec(Observation observed) {
        var message = """
                The GpuNode of %s has %s, which this release of the agent does not know. The node is not changed. \
                Upgrade the agent, or remove that setting from the policy or the GpuNode.""";
        return StatusReason.of(
                Reason.UNKNOWN_SPEC_FIELD,
                message.formatted(observed.where(), Messages.some(observed.unknownInSpec())));
    }

    static Optional<StatusReason> foreignPause(Observation observed) {
        return about(
                LabelPause.foreign(observed.node().labels()).entrySet(),
                observed,
                Reason.FOREIGN_PAUSE,
                "Another tool has paused %s on %s. gpunode waits for that tool. If the tool is gone, restore the label yourself.");
    }

    static Optional<StatusReason> pauseWithoutJournal(Observation observed) {
        return about(
                LabelPause.ours(observed.node().labels()).entrySet(),
                observed,
                Reason.FOREIGN_PAUSE,
                "No journal records the earlier value of %s on %s. Restore the label yourself.");
    }

    static Optional<StatusReason> reenabled(Observation observed, Journal journal) {
        var enabled = new TreeMap<>(LabelPause.enabled(observed.node().labels()));
        enabled.keySet().retainAll(journal.labels().keySet());
        return about(
                enabled.entrySet(),
                observed,
                Reason.LABEL_REENABLED,
                "Someone set %s on %s while gpunode had the label paused, so the host steps have stopped. To continue, set it to false or "
                        + LabelPause.PAUSED + ".");
    }

    /** Names the operand pods that have to stop, and have not yet. */
    static Optional<StatusReason> remainingPods(Observation observed, Predicate<PodView> mustStop) {
        var pods =
                observed.pods().stream().filter(mustStop).map(PodView::describe).toList();
        return about(pods, observed, Reason.DRAIN_BLOCKED, """
                Operand pod %s is still on %s. The change continues when the pod is gone, and nothing is forced. \
                If the pod stays, find out what keeps it from stopping.""");
    }

    static Optional<StatusReason> unloadingModule(Observation observed) {
        var modules = observed.host().unloadingModules();
        var since = observed.writes().unloadingSince();
        return since != null && observed.now().isBefore(since.plus(MODULE_UNLOAD_TIMEOUT))
                ? about(modules, observed, Reason.TRANSITIONING, "Kernel module %s is unloading on %s.")
                : about(
                        modules,
                        observed,
                        Reason.REBOOT_REQUIRED,
                        "Kernel module %s is stuck unloading on %s. gpunode makes no more changes to this host. Reboot the node.");
    }

    static StatusReason stuckWrite(Observation observed, Writes.InFlight write) {
        var message = """
                The attempt to %s on %s has not returned since %s. gpunode makes no more changes to this host. \
                Stop the process that holds the device, or reboot the node.""";
        return StatusReason.of(
                Reason.REBOOT_REQUIRED, message.formatted(write.what(), observed.where(), write.since()));
    }

    /** Fills the subjects and the node into a message. Returns empty if there are no subjects. */
    private static Optional<StatusReason> about(
            Collection<?> subjects, Observation observed, Reason reason, String message) {
        return subjects.isEmpty()
                ? Optional.empty()
                : Optional.of(
                        StatusReason.of(reason, String.format(message, Messages.some(subjects), observed.where())));
    }
}
