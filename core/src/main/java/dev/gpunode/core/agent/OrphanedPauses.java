package dev.gpunode.core.agent;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.core.cluster.ForeignPause;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.PodView;
import java.util.List;
import java.util.Optional;

/** Handles the labels that another tool has paused, when no container of that tool is running that could restore them. */
record OrphanedPauses(Observation observed) {

    Optional<StatusReason> blocker() {
        var pauses = pauses();
        if (pauses.isEmpty()) {
            return Optional.empty();
        }
        var message =
                "Another tool has paused %s on %s, and none of its containers is running there. Run: kubectl gpunode repair %s";
        var name = observed.node().name();
        return Optional.of(StatusReason.of(
                Reason.FOREIGN_PAUSE, message.formatted(Messages.some(pauses), observed.where(), name)));
    }

    /** Restores the labels if the policy asks for that, and only for tools that gpunode knows. The state file keeps the start of the wait. */
    Optional<Decision> restore() {
        var assignment = observed.spec().assignment();
        var delay = assignment == null ? null : assignment.restorePausesAfter();
        var restorable = pauses().stream()
                .filter(pause -> delay != null && pause.hasKnownOwner())
                .toList();
        var since = observed.checkpoint().orphanedSince();
        if (restorable.isEmpty() != (since == null)) {
            return Optional.of(
                    observed.save(copy -> copy.orphanedSince = restorable.isEmpty() ? null : observed.now()));
        }
        if (delay == null || since == null || observed.now().isBefore(delay.after(since))) {
            return Optional.empty();
        }
        var change = NodeChange.NONE;
        for (var pause : restorable) {
            change = change.label(pause.key(), pause.restored());
        }
        return Optional.of(new Decision.Patch(change, "end the orphaned pause " + Messages.some(restorable)));
    }

    private List<ForeignPause> pauses() {
        return ForeignPause.in(observed.node().labels()).stream()
                .filter(pause -> observed.pods().stream().map(PodView::managers).noneMatch(pause::ownerRunsAmong))
                .toList();
    }
}
