package dev.gpunode.core.node;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.Deferral;
import dev.gpunode.api.node.Grant;
import java.time.Duration;
import java.util.Optional;

/** The deadline of a grant on a node that is drained, and whose agent does not open a journal. */
record GrantExpiry(NodeState state, Grant grant) {
    /** An agent that is well answers in a second. */
    static final Duration TO_BEGIN = Duration.ofMinutes(5);

    private static final Duration BEFORE_THE_NEXT = Duration.ofMinutes(10);

    /** An agent that cannot write on its host cannot begin, so nothing more is evicted for it. */
    boolean isHopeless() {
        return state.member()
                .report()
                .filter(report ->
                        report.blockers().stream().anyMatch(blocker -> blocker.reason() == Reason.HOST_UNREADABLE))
                .isPresent();
    }

    /** Present once the node is to be released. */
    Optional<Deferral> expiry() {
        return grant.cleared() && state.now().isAfter(grant.drainDeadline())
                ? Optional.of(new Deferral(
                        StatusReason.of(
                                Reason.WAITING_FOR_AGENT,
                                "Node " + state.node().name() + " was drained, and its agent did not begin within "
                                        + TO_BEGIN.toMinutes()
                                        + " minutes, so the node was released. It is tried again later. Read the agent's log."),
                        state.now().plus(BEFORE_THE_NEXT)))
                : Optional.empty();
    }
}
