package dev.gpunode.core.agent;

import dev.gpunode.api.Finding;
import dev.gpunode.api.Phrases;
import dev.gpunode.api.Reason;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.PodFacts;
import dev.gpunode.core.cluster.ForeignPause;
import java.util.List;
import java.util.Optional;

/** Another tool's pauses that no running container of that tool can lift any more. */
record Orphans(Facts facts) {
    Optional<Finding> finding() {
        return Optional.of(pauses())
                .filter(found -> !found.isEmpty())
                .map(found -> new Finding(
                        Reason.FOREIGN_PAUSE,
                        "Another tool has paused " + Phrases.some(found) + " on " + facts.where()
                                + ", and no container that would lift that is running there."
                                + " Run: kubectl gpunode repair " + facts.node().name()));
    }

    /** Only where the policy says so, and the tool is one that can be seen to be gone. The mirror keeps the clock. */
    Optional<Decision> restoring() {
        var assignment = facts.spec().assignment();
        var after = assignment == null ? null : assignment.restorePausesAfter();
        var due = pauses().stream().filter(pause -> after != null && pause.hasKnownOwner()).toList();
        var mirror = facts.mirror();
        var since = mirror.orphanedSince();
        if (due.isEmpty() != (since == null)) {
            return Optional.of(new Decision.Save(mirror.withOrphanedSince(due.isEmpty() ? null : facts.now())));
        }
        if (after == null || since == null || facts.now().isBefore(after.after(since))) {
            return Optional.empty();
        }
        var change = NodeChange.NONE;
        for (var pause : due) {
            change = change.label(pause.key(), pause.restored());
        }
        return Optional.of(new Decision.Patch(change, "lift the orphaned " + Phrases.some(due)));
    }

    private List<ForeignPause> pauses() {
        return ForeignPause.in(facts.node().labels()).stream().filter(pause -> facts.pods().stream().map(PodFacts::managers).noneMatch(pause::ownerRunsAmong)).toList();
    }
}
