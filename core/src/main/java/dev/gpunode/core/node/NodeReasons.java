package dev.gpunode.core.node;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.kubevirt.KubeVirtConditions;
import dev.gpunode.core.rollout.RolloutGate;
import dev.gpunode.core.status.ReadyConditions;
import java.time.Instant;
import java.util.List;
import java.util.Map;

/** Reads a node's published state for the kubectl plugin. A condition holds only text, so the remedies are derived again. */
public final class NodeReasons {
    private NodeReasons() {}

    /** Whether the node is Ready, and the operator has acted on the latest edits of the node and its policy. */
    public static boolean isReady(ManagedNode managed) {
        var policy = managed.policy().orElse(null);
        var ready = ReadyConditions.current(managed, policy).filter(Condition::isTrue);
        return ready.isPresent() && (policy == null || ReadyConditions.isObserved(policy));
    }

    /** Why the node is Ready or not, with the remedies. The node's pods are needed only for the remedies of a blocked drain. */
    public static StatusReason current(ManagedNode managed, List<PodView> pods, Instant now) {
        var ready = managed.condition(Condition.READY).orElse(null);
        if (ready == null) {
            return StatusReason.of(
                    Reason.WAITING_FOR_AGENT, "The operator has not reconciled node " + managed.name() + " yet.");
        }
        if (ready.isTrue() && !isReady(managed)) {
            var message = "The operator has not yet acted on the last edit for node " + managed.name() + ".";
            return StatusReason.of(Reason.TRANSITIONING, message);
        }
        var reason = Reason.of(ready.reason());
        return new StatusReason(reason, ready.message(), remedies(managed, reason, pods, now));
    }

    private static List<Remedy> remedies(ManagedNode managed, Reason reason, List<PodView> pods, Instant now) {
        var blockers = managed.report().map(AgentReport::blockers).orElse(List.of());
        if (!blockers.isEmpty() && blockers.get(0).reason() == reason) {
            var remedies = blockers.stream().flatMap(blocker -> blocker.remedies().stream());
            return remedies.distinct().toList();
        }
        var policy = managed.policy().orElse(null);
        if (policy == null) {
            var conflict = managed.selection().conflict(managed.name());
            return conflict.map(StatusReason::remedies).orElse(List.of());
        }
        return switch (reason) {
            case ROLLOUT_HALTED, SUSPENDED, AWAITING_APPROVAL, OUTSIDE_WINDOW ->
                RolloutGate.asPublished(policy).obstacles(managed.node(), now).stream()
                        .filter(obstacle -> obstacle.reason() == reason)
                        .findFirst()
                        .map(StatusReason::remedies)
                        .orElse(List.of());
            case DRAIN_BLOCKED ->
                Drain.of(managed, pods, Map.of(), now).reason().remedies();
            case WAITING_FOR_VIRTUAL_MACHINES -> List.of(Drain.SHUT_DOWN_VMS);
            case WAITING_FOR_BUDGET -> List.of(Remedy.edit("spec.rollout.maxUnavailable"));
            case REPAIRS_HALTED -> List.of(Remedy.edit("spec.health.maxUnhealthy"));
            case NO_GPU_MATCHED -> List.of(Remedy.edit("spec.gpus"));
            case IMAGE_PULL_FAILED, OPERAND_REJECTED -> List.of(Remedy.edit("spec"));
            case NOT_PERMITTED -> KubeVirtConditions.permitRemedies(managed);
            default -> List.of();
        };
    }
}
