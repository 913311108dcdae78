package dev.gpunode.core.policy;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.policy.GpuNodePolicy;
import java.util.Optional;

/** Detects a policy that was written for a later release of gpunode. */
public final class PolicySkew {
    private PolicySkew() {}

    /** Returns the reason why this release must not act on the policy, if there is one. A policy that is being deleted with {@code onLeave: Keep} changes no node, so its other fields do not matter. */
    public static Optional<StatusReason> of(GpuNodePolicy policy) {
        var fields = policy.unknowns().inSpec();
        boolean keepsNodes = policy.leavingWithoutRestore();
        if (fields.isEmpty() || (keepsNodes && fields.stream().noneMatch(field -> field.startsWith("spec.onLeave")))) {
            return Optional.empty();
        }
        var message = """
                Policy %s has %s, which this release of gpunode does not know, so its nodes are left as they are. \
                Upgrade gpunode, or remove the unknown fields from the policy.""".formatted(policy.name(), Messages.some(fields));
        return Optional.of(StatusReason.of(Reason.UNKNOWN_SPEC_FIELD, message));
    }
}
