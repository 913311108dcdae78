package dev.gpunode.core.node;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.core.journal.Journal;
import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.List;
import java.util.Optional;

/** Decides whether a node's agent is lost. The AgentReady condition keeps the time of its last change across operator restarts. */
record AgentLiveness(NodeState state) {
    private static final Duration RESTART_TIMEOUT = Duration.ofMinutes(1);

    /** The first start may have to pull the image. */
    private static final Duration FIRST_START_TIMEOUT = Duration.ofMinutes(5);

    boolean isLost() {
        return !state.agentReady()
                && (state.member().isAgentLost()
                        || lostAt().filter(state.now()::isAfter).isPresent());
    }

    /** When an agent that is not ready counts as lost. An open journal has its own deadline. */
    Optional<Instant> lostAt() {
        if (state.agentReady()) {
            return Optional.empty();
        }
        var journal = state.node().journal().readable();
        return Optional.of(journal.map(open -> open.progress().deadline()).orElseGet(this::startDeadline));
    }

    private Instant startDeadline() {
        var managed = state.member();
        var unready = managed.condition(Condition.AGENT_READY).filter(agent -> !agent.isTrue());
        var since = unready.map(Condition::lastTransitionTime).orElse(state.now());
        // The condition is first written together with the GpuNode, so a condition of the same age has never been True.
        var gpuNode = managed.gpuNode();
        var created = gpuNode == null ? null : gpuNode.getMetadata().getCreationTimestamp();
        if (managed.report().isEmpty()
                || (created != null && since.isBefore(Instant.parse(created).plusSeconds(2)))) {
            return since.plus(FIRST_START_TIMEOUT);
        }
        var limit = since.plus(RESTART_TIMEOUT);
        var assignment = managed.spec().assignment();
        return assignment == null
                ? limit
                : Collections.min(List.of(limit, assignment.transitionTimeout().after(since)));
    }

    /** Present from the moment at which the agent may reboot the host until it has continued in the new boot. */
    Optional<StatusReason> rebooting() {
        var message = "Node " + state.node().name() + " is being rebooted by gpunode.";
        return state.node()
                .journal()
                .readable()
                .filter(journal -> journal.progress().bootId().equals(journal.rebootFrom()))
                .map(any -> StatusReason.of(Reason.REBOOTING, message));
    }

    /** The reason of the AgentReady condition. */
    StatusReason reason() {
        var node = state.node();
        var pod = "The agent pod on node " + node.name();
        if (state.agentReady()) {
            return StatusReason.of(Reason.CONVERGED, pod + " is ready.");
        }
        var check = " Check it with: kubectl get pods -A -l app.kubernetes.io/name=gpunode-agent"
                + " --field-selector spec.nodeName=" + node.name();
        if (!isLost()) {
            return StatusReason.of(Reason.WAITING_FOR_AGENT, pod + " is not ready." + check);
        }
        if (rebooting().isPresent()
                && node.journal().readable().filter(Journal::acting).isPresent()) {
            var message =
                    "Node %s has not come back from its reboot. It keeps its taint and its place in the budget until it does. Look at its console, or delete the Node if the machine is gone.";
            return StatusReason.of(Reason.AGENT_LOST, message.formatted(node.name()) + check);
        }
        var consequence = node.journal().readable().map(Journal::acting).orElse(node.hasJournal())
                ? "The host may be half changed, so the labels stay paused and the node stays tainted until the agent returns."
                : "No label stays paused, and nothing changes on the node until the agent returns.";
        return StatusReason.of(
                Reason.AGENT_LOST, "Node " + node.name() + " has no ready agent. " + consequence + check);
    }
}
