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
record Blockers(Observation observed) {
    private static final Duration MODULE_UNLOAD_TIMEOUT = Duration.ofSeconds(20);

    Optional<StatusReason> unreadableState(Stored<Journal> journal) {
        return unreadable(journal, "annotation " + WellKnownKeys.JOURNAL, "its state file on the host")
                .or(() -> unreadable(
                        observed.stored(), "file /" + AgentCheckpoint.PATH, "the journal and its last report"));
    }

    private Optional<StatusReason> unreadable(Stored<?> stored, String name, String recovery) {
        if (!(stored instanceof Stored.Unreadable<?> bad)) {
            return Optional.empty();
        }
        var message = """
                The %s on %s %s. The agent does not change it or the host. If a newer release of gpunode wrote it, run that \
                release again. Otherwise, save a copy and remove it. The agent then recovers from %s.""".formatted(name, observed.where(), bad.problem(), recovery);
        return Optional.of(StatusReason.of(Reason.JOURNAL_UNREADABLE, message));
    }

    StatusReason unknownSpec() {
        var message = """
                The GpuNode of %s has %s, which this release of the agent does not know. The node is not changed. \
                Upgrade the agent, or remove that setting from the policy or the GpuNode.""";
        return StatusReason.of(
                Reason.UNKNOWN_SPEC_FIELD,
                message.formatted(observed.where(), Messages.some(observed.unknownInSpec())));
    }

    Optional<StatusReason> foreignPause() {
        return about(
                LabelPause.foreign(observed.node().labels()).entrySet(),
                Reason.FOREIGN_PAUSE,
                "Another tool has paused %s on %s. gpunode waits for that tool. If the tool is gone, restore the label yourself.");
    }

    Optional<StatusReason> pauseWithoutJournal() {
        return about(
                LabelPause.ours(observed.node().labels()).entrySet(),
                Reason.FOREIGN_PAUSE,
                "No journal records the earlier value of %s on %s. Restore the label yourself.");
    }

    Optional<StatusReason> reenabled(Journal journal) {
        var enabled = new TreeMap<>(LabelPause.enabled(observed.node().labels()));
        enabled.keySet().retainAll(journal.labels().keySet());
        return about(
                enabled.entrySet(),
                Reason.LABEL_REENABLED,
                "Someone set %s on %s while gpunode had the label paused, so the host steps have stopped. To continue, set it to false or "
                        + LabelPause.PAUSED + ".");
    }

    /** Names the operand pods that have to stop, and have not yet. */
    Optional<StatusReason> remainingPods(Predicate<PodView> mustStop) {
        var pods =
                observed.pods().stream().filter(mustStop).map(PodView::describe).toList();
        return about(pods, Reason.DRAIN_BLOCKED, """
                Operand pod %s is still on %s. The change continues when the pod is gone, and nothing is forced. \
                If the pod stays, find out what keeps it from stopping.""");
    }

    Optional<StatusReason> unloadingModule() {
        var modules = observed.host().unloadingModules();
        var since = observed.writes().unloadingSince();
        return since != null && observed.now().isBefore(since.plus(MODULE_UNLOAD_TIMEOUT))
                ? about(modules, Reason.TRANSITIONING, "Kernel module %s is unloading on %s.")
                : about(
                        modules,
                        Reason.REBOOT_REQUIRED,
                        "Kernel module %s is stuck unloading on %s. gpunode makes no more changes to this host. Reboot the node.");
    }

    StatusReason stuckWrite(Writes.InFlight write) {
        var message = """
                The attempt to %s on %s has not returned since %s. gpunode makes no more changes to this host. \
                Stop the process that holds the device, or reboot the node.""";
        return StatusReason.of(
                Reason.REBOOT_REQUIRED, message.formatted(write.what(), observed.where(), write.since()));
    }

    /** Fills the subjects and the node into a message. Returns empty if there are no subjects. */
    private Optional<StatusReason> about(Collection<?> subjects, Reason reason, String message) {
        return subjects.isEmpty()
                ? Optional.empty()
                : Optional.of(
                        StatusReason.of(reason, String.format(message, Messages.some(subjects), observed.where())));
    }
}
