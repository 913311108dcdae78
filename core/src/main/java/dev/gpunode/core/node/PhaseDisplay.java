package dev.gpunode.core.node;

import dev.gpunode.api.node.PastTransition;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.journal.Journal;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;
import java.util.stream.Stream;

/** Decides when the copy of the phase in a GpuNode's status is worth a write of its own. Most phases end within a second. */
final class PhaseDisplay {
    static final Duration DELAY = Duration.ofSeconds(3);

    private PhaseDisplay() {}

    /** Counts from the last step of the transition whose time is stored, so a new leader needs no timer of its own. */
    static Instant dueAt(ManagedNode node) {
        var journal = node.node().journal().readable();
        var steps = Stream.of(
                Optional.ofNullable(node.status().since()),
                journal.map(Journal::openedAt),
                journal.map(open -> open.progress().resumedAt()),
                node.history().stream().map(PastTransition::endedAt).max(Instant::compareTo));
        return steps.flatMap(Optional::stream)
                .max(Instant::compareTo)
                .orElse(Instant.EPOCH)
                .plus(DELAY);
    }
}
