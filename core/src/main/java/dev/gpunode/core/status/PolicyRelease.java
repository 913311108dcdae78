package dev.gpunode.core.status;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.fleet.ManagedNode;
import java.util.Objects;
import java.util.Optional;

/** Whether a policy that is deleted, or whose gpunode is uninstalled, may let go of its nodes. */
record PolicyRelease(GpuNodePolicy policy) {
    /** What the policy waits for on this node. */
    Optional<StatusReason> obstacle(ManagedNode member) {
        if (!member.isInTransition() && isLeft(member)) {
            return Optional.empty();
        }
        var own = member.condition(Condition.READY)
                .filter(ready -> !ready.isTrue())
                .map(ready -> StatusReason.of(Reason.of(ready.reason()), ready.message()));
        return Optional.of(own.orElse(StatusReason.of(Reason.LEAVING, "Node " + member.name() + " is being left.")));
    }

    StatusReason overall(int nodes, int waiting, String details) {
        var how = policy.restoring() ? "restored" : "left as they are";
        if (waiting == 0) {
            return StatusReason.of(Reason.LEFT, "The policy's nodes have been " + how + ".");
        }
        return StatusReason.of(
                Reason.LEAVING,
                (nodes - waiting) + " of " + Messages.count(nodes, "node") + " " + how + "." + details
                        + (policy.restoring() ? " To give up restoring, set spec.onLeave: Keep." : ""));
    }

    /** The spec must show that the operator has seen the policy go, or a grant could still follow. */
    private boolean isLeft(ManagedNode member) {
        if (!policy.restoring()) {
            return member.spec().assignment() == null;
        }
        boolean untouched = member.report().map(AgentReport::applied).isEmpty();
        return member.hasApplied(policy.revision())
                || (untouched
                        && Objects.equals(
                                member.spec().revision(),
                                member.selection()
                                        .assignment()
                                        .map(Assignment::revision)
                                        .orElse(null)));
    }
}
