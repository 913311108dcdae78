package dev.gpunode.core.plan;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.plan.state.Intent;
import java.util.List;
import java.util.Optional;

/**
 * Decides whether a transition needs a grant from the operator. This follows from its intent and its scope.
 *
 * @param causes why a reapply needs a grant. It is empty for a new revision, which needs one as a rule
 */
public record GrantRequirement(boolean isNeeded, List<StatusReason> causes) {
    /**
     * Decides for a transition that has not begun.
     *
     * @param intent {@link Intent#APPLY} for all work toward the assigned revision, also if it only adds a new GPU to it
     * @param nodeIsUnused whether the node has never had a transition, advertises no GPU, and has no grant or hold
     */
    public static GrantRequirement of(Intent intent, TransitionPlan plan, String where, boolean nodeIsUnused) {
        return switch (intent) {
            case APPLY -> new GrantRequirement(!(nodeIsUnused && hasNoUsers(plan)), List.of());
            case REAPPLY -> {
                var cause = disruptedUser(plan, where).or(() -> leftoverDraDriver(plan, where));
                yield new GrantRequirement(cause.isPresent(), cause.stream().toList());
            }
            case REMEDIATE -> new GrantRequirement(true, List.of());
            // A rollback is part of the transition that it undoes.
            case REVERT -> new GrantRequirement(false, List.of());
        };
    }

    private static boolean hasNoUsers(TransitionPlan plan) {
        return plan.goal().mayStop().isEmpty()
                && plan.scope().clients().processes().isEmpty()
                && plan.cluster().pods().stream().allMatch(pod -> pod.use() == PodView.Use.NONE);
    }

    /** A reapply may pause operands by itself, but not another operator's DRA driver that pods depend on. It may not stop a running driver. */
    private static Optional<StatusReason> disruptedUser(TransitionPlan plan, String where) {
        var clients = plan.scope().clients();
        var user = plan.scope()
                .blocker(where, clients.withoutOperands())
                .or(() -> plan.cluster().hasClaims()
                        ? clients.inForeignDraDriver().finding(where)
                        : Optional.empty());
        boolean removesDriverPod = plan.driver().leaves()
                && plan.cluster().pods().stream().anyMatch(pod -> pod.loadsDriver() && !pod.terminating());
        if (user.isPresent() || !(plan.driver().stopsRunningDriver() || removesDriverPod)) {
            return user;
        }
        var message = "The driver on " + where + " is not the one that was applied, and replacing it needs a grant.";
        return Optional.of(StatusReason.of(Reason.OPERAND_NOT_READY, message));
    }

    /** Only the taint of a grant keeps new pods from claiming the devices of a DRA driver that is being removed. */
    private static Optional<StatusReason> leftoverDraDriver(TransitionPlan plan, String where) {
        var message =
                "The DRA driver on " + where + " is left from a change that failed, and removing it needs a grant.";
        return plan.scope().removesDraDriver()
                ? Optional.of(StatusReason.of(Reason.OPERAND_NOT_READY, message))
                : Optional.empty();
    }
}
