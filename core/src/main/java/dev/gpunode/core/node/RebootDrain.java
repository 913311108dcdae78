package dev.gpunode.core.node;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.Grant;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.rollout.RolloutGate;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;

/**
 * Drains the rest of a node whose open transition cannot go on without a reboot. This is the only eviction under an open journal. The
 * node keeps its grant, which is cleared again for the whole node.
 */
record RebootDrain(NodeState state, Grant grant) {
    private static final Duration GATE_CHECK = Duration.ofMinutes(1);

    static Optional<RebootDrain> of(NodeState state) {
        var grant = state.member().spec().grant();
        if (grant == null || !state.member().requestsRebootInTransition()) {
            return Optional.empty();
        }
        // The agent's report may still ask for a reboot that its journal has already.
        boolean inJournal =
                state.node().journal().readable().map(Journal::rebootFrom).isPresent();
        return inJournal ? Optional.empty() : Optional.of(new RebootDrain(state, grant));
    }

    Optional<NodeAction> next() {
        return closedGate().isPresent()
                ? Optional.empty()
                : DrainSteps.of(state, grant).drainOrClear();
    }

    List<Instant> deadlines() {
        return closedGate().isPresent()
                ? List.of(state.now().plus(GATE_CHECK))
                : DrainSteps.of(state, grant).deadlines();
    }

    /** What the reboot waits for. */
    Optional<StatusReason> waitsFor() {
        return closedGate()
                .or(() -> Optional.of(state.drain())
                        .filter(drain -> !drain.isDone())
                        .map(Drain::reason));
    }

    private Optional<StatusReason> closedGate() {
        var managed = state.member();
        var policy = managed.policy().orElse(null);
        if (policy == null) {
            var message = "Node " + managed.name() + " has no policy, so gpunode does not drain it for the reboot.";
            return Optional.of(StatusReason.of(Reason.REBOOT_REQUIRED, message));
        }
        return RolloutGate.asPublished(policy).obstacles(managed, state.now()).stream()
                .findFirst();
    }
}
