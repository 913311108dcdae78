package dev.gpunode.core.node;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.core.journal.Journal;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;
import java.util.stream.Stream;

/** Whether a node's agent is there. The AgentReady condition keeps the time that it went, across operator restarts. */
record AgentLiveness(NodeState state) {
    private static final Duration TO_RESTART = Duration.ofMinutes(1);
    private static final Duration TO_START = Duration.ofMinutes(5);

    boolean isLost() {
        return !state.agentReady()
                && (state.member().isAgentLost()
                        || lostAt().filter(time -> state.now().isAfter(time)).isPresent());
    }

    /** An open journal has its own deadline. A first start may have to pull the image. */
    Optional<Instant> lostAt() {
        if (state.agentReady()) {
            return Optional.empty();
        }
        var member = state.member();
        var since = member.condition(Condition.AGENT_READY)
                .filter(agent -> !agent.isTrue())
                .map(Condition::lastTransitionTime)
                .orElse(state.now());
        // The condition is first written along with the GpuNode, so one as old as that has never been true.
        boolean firstStart = member.report().isEmpty()
                || Optional.ofNullable(member.gpuNode())
                        .map(gpuNode -> gpuNode.getMetadata().getCreationTimestamp())
                        .filter(created -> since.isBefore(Instant.parse(created).plusSeconds(2)))
                        .isPresent();
        var limits = Stream.concat(
                Stream.of(since.plus(firstStart ? TO_START : TO_RESTART)),
                Stream.ofNullable(member.spec().assignment())
                        .filter(assignment -> !firstStart)
                        .map(assignment -> assignment.transitionTimeout().after(since)));
        return state.node()
                .journal()
                .readable()
                .map(journal -> journal.progress().deadline())
                .or(() -> limits.min(Instant::compareTo));
    }

    StatusReason finding() {
        var node = state.node().name();
        if (state.agentReady()) {
            return StatusReason.of(Reason.CONVERGED, "The agent pod on node " + node + " is ready.");
        }
        var look =
                " Look at it with: kubectl get pods -A -l app.kubernetes.io/name=gpunode-agent --field-selector spec.nodeName="
                        + node;
        if (!isLost()) {
            return StatusReason.of(Reason.WAITING_FOR_AGENT, "The agent pod on node " + node + " is not ready." + look);
        }
        boolean midway = state.node().hasJournal()
                && state.node().journal().readable().map(Journal::acting).orElse(true);
        var consequence = midway
                ? "The host may be half changed, so its labels stay paused and it stays tainted until the agent is back."
                : "Nothing is left paused, and nothing changes there until the agent is back.";
        return StatusReason.of(Reason.AGENT_LOST, "Node " + node + " has no ready agent. " + consequence + look);
    }
}
