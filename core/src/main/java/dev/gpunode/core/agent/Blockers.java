package dev.gpunode.core.agent;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.stored.Stored;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Collection;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Predicate;

/** Finds and describes what keeps a transition from starting or continuing. */
record Blockers(Observation observed) {
    private static final Duration MODULE_UNLOAD_TIMEOUT = Duration.ofSeconds(20);

    /** TotalAnnotationSizeLimitB in Kubernetes' apimachinery. It counts the bytes of all keys and values. */
    private static final int MAX_ANNOTATION_BYTES = 256 * 1024;

    /** Space for the errors that are added to a journal, and for the annotations that come with the taint. */
    private static final int RESERVED_BYTES = 16 * 1024;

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
        var unknown = Messages.some(observed.unknownInSpec());
        return StatusReason.of(Reason.UNKNOWN_SPEC_FIELD, message.formatted(observed.where(), unknown));
    }

    Optional<StatusReason> foreignPause() {
        return about(LabelPause.foreign(observed.node().labels()).entrySet(), Reason.FOREIGN_PAUSE, """
                Another tool has paused %s on %s. gpunode waits for that tool. If the tool is gone, \
                restore the label yourself.""");
    }

    Optional<StatusReason> pauseWithoutJournal() {
        var message = "No journal records the earlier value of %s on %s. Restore the label yourself.";
        return about(LabelPause.ours(observed.node().labels()).entrySet(), Reason.FOREIGN_PAUSE, message);
    }

    Optional<StatusReason> reenabled(Journal journal) {
        var enabled = new TreeMap<>(LabelPause.enabled(observed.node().labels()));
        enabled.keySet().retainAll(journal.labels().keySet());
        var message = "Someone set %s on %s while gpunode had the label paused, so the host steps have stopped."
                + " To continue, set it to false or " + LabelPause.PAUSED + ".";
        return about(enabled.entrySet(), Reason.LABEL_REENABLED, message);
    }

    /** Names the operand pods that have to stop, and have not yet. */
    Optional<StatusReason> remainingPods(Predicate<PodView> mustStop) {
        var pods = observed.pods().stream().filter(mustStop).map(PodView::describe);
        return about(pods.toList(), Reason.DRAIN_BLOCKED, """
                Operand pod %s is still on %s. The change continues when the pod is gone, and nothing is forced. \
                If the pod stays, find out what keeps it from stopping.""");
    }

    Optional<StatusReason> unloadingModule() {
        var modules = observed.host().unloadingModules();
        var since = observed.writes().unloadingSince();
        if (since != null && observed.now().isBefore(since.plus(MODULE_UNLOAD_TIMEOUT))) {
            return about(modules, Reason.TRANSITIONING, "Kernel module %s is unloading on %s.");
        }
        return about(modules, Reason.REBOOT_REQUIRED, """
                Kernel module %s is stuck unloading on %s. gpunode makes no more changes to this host. Reboot the node.""");
    }

    StatusReason stuckWrite(Writes.InFlight write) {
        var message = """
                The attempt to %s on %s has not returned since %s. gpunode makes no more changes to this host. \
                Stop the process that holds the device, or reboot the node.""";
        return StatusReason.of(
                Reason.REBOOT_REQUIRED, message.formatted(write.what(), observed.where(), write.since()));
    }

    /** The journal must fit until its end. A node that has a grant may use half of the reserve, so that the annotations of the grant do not block it. */
    Optional<StatusReason> journalTooLarge(Journal journal) {
        int used = observed.node().annotations().entrySet().stream()
                .mapToInt(annotation -> bytes(annotation.getKey()) + bytes(annotation.getValue()))
                .sum();
        int reserve = observed.spec().grant() == null ? RESERVED_BYTES : RESERVED_BYTES / 2;
        int needed = bytes(WellKnownKeys.JOURNAL) + bytes(journal.write()) + reserve;
        if (used + needed <= MAX_ANNOTATION_BYTES) {
            return Optional.empty();
        }
        var message = """
                The journal of this change needs %d KiB in the annotations of %s, and Kubernetes allows %d KiB for all annotations \
                together. Nothing was changed. Remove large annotations from the Node, or shorten the policy.""".formatted(needed / 1024 + 1, observed.where(), MAX_ANNOTATION_BYTES / 1024);
        return Optional.of(StatusReason.of(Reason.JOURNAL_TOO_LARGE, message));
    }

    private static int bytes(String text) {
        return text.getBytes(StandardCharsets.UTF_8).length;
    }

    /** Fills the subjects and the node into a message. Returns empty if there are no subjects. */
    private Optional<StatusReason> about(Collection<?> subjects, Reason reason, String message) {
        return subjects.isEmpty()
                ? Optional.empty()
                : Optional.of(StatusReason.of(reason, message.formatted(Messages.some(subjects), observed.where())));
    }
}
