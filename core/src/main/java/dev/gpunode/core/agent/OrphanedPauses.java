package dev.gpunode.core.agent;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.core.cluster.ForeignPause;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.PodView;
import java.util.List;
import java.util.Optional;

/** Another tool's pauses that no running container of that tool can lift any more. */
record OrphanedPauses(Observation observed) {
    Optional<StatusReason> finding() {
        return Optional.of(pauses())
                .filter(found -> !found.isEmpty())
                .map(found -> StatusReason.of(
                        Reason.FOREIGN_PAUSE,
                        "Another tool has paused " + Messages.some(found) + " on " + observed.where()
                                + ", and no container that would lift that is running there."
                                + " Run: kubectl gpunode repair "
                                + observed.node().name()));
    }

    /** Only where the policy says so, and the tool is one that can be seen to be gone. The mirror keeps the clock. */
    Optional<Decision> restoring() {
        var assignment = observed.spec().assignment();
        var after = assignment == null ? null : assignment.restorePausesAfter();
        var due = pauses().stream()
                .filter(pause -> after != null && pause.hasKnownOwner())
                .toList();
        var checkpoint = observed.checkpoint();
        var since = checkpoint.orphanedSince();
        if (due.isEmpty() != (since == null)) {
            return Optional.of(new Decision.Save(checkpoint.withOrphanedSince(due.isEmpty() ? null : observed.now())));
        }
        if (after == null || since == null || observed.now().isBefore(after.after(since))) {
            return Optional.empty();
        }
        var change = NodeChange.NONE;
        for (var pause : due) {
            change = change.label(pause.key(), pause.restored());
        }
        return Optional.of(new Decision.Patch(change, "lift the orphaned " + Messages.some(due)));
    }

    private List<ForeignPause> pauses() {
        return ForeignPause.in(observed.node().labels()).stream()
                .filter(pause -> observed.pods().stream().map(PodView::managers).noneMatch(pause::ownerRunsAmong))
                .toList();
    }
}
