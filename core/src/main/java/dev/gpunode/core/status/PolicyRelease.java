package dev.gpunode.core.status;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.fleet.ManagedNode;
import java.util.Objects;
import java.util.Optional;

/** The progress of a policy that releases its nodes, because it was deleted or gpunode is being uninstalled. */
record PolicyRelease(GpuNodePolicy policy) {
    /** What the policy waits for on this node. */
    Optional<StatusReason> obstacle(ManagedNode node) {
        if (!node.isInTransition() && isReleased(node)) {
            return Optional.empty();
        }
        var releasing = StatusReason.of(Reason.LEAVING, "Node " + node.name() + " is being released from the policy.");
        return Optional.of(node.failing(Condition.READY).orElse(releasing));
    }

    StatusReason overall(int nodes, int waiting, String details) {
        var how = policy.restoring() ? "restored" : "released without changes";
        if (waiting == 0) {
            return StatusReason.of(Reason.LEFT, "The policy's nodes have been " + how + ".");
        }
        var message = (nodes - waiting) + " of " + Messages.count(nodes, "node") + " " + how + "." + details;
        if (!policy.restoring()) {
            return StatusReason.of(Reason.LEAVING, message);
        }
        var remedy = " To stop restoring them, set spec.onLeave: Keep.";
        return StatusReason.of(Reason.LEAVING, message + remedy, Remedy.set("spec.onLeave", "Keep"));
    }

    /** The spec must show that the operator has seen the deletion. Otherwise a grant could still follow. */
    private boolean isReleased(ManagedNode node) {
        if (!policy.restoring()) {
            return node.spec().assignment() == null;
        }
        var restore = node.selection().assignment().map(Assignment::revision).orElse(null);
        return node.hasApplied(policy.revision())
                || (node.applied().isEmpty() && Objects.equals(node.spec().revision(), restore));
    }
}
