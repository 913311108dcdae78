package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.Identity;
import dev.gpunode.api.policy.ForeignPauses;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.api.policy.OperandsSpec;
import dev.gpunode.api.policy.Target;
import dev.gpunode.api.policy.Timespan;
import io.fabric8.generator.annotation.Required;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** One revision of a policy, as it is given to a node. */
public record Assignment(
        @Required @JsonPropertyDescription("The name of the policy.")
        String policy,

        @Required @Identity @JsonPropertyDescription("The revision of the policy.")
        String revision,

        @Required @JsonPropertyDescription("The state that the policy asks the host to have.")
        Target target,

        @Required @JsonPropertyDescription("A copy of the policy's rollout.transitionTimeout.")
        Timespan transitionTimeout,

        @JsonPropertyDescription(
                "A copy of the policy's foreignPauses.after. It is set only if foreignPauses.action is Restore.")
        @Nullable
        Timespan restorePausesAfter,

        @JsonPropertyDescription("True if the GPUs must return to their original drivers, regardless of the target.")
        @Nullable
        Boolean restore) {

    /** The result is empty for a policy that releases its nodes without changing them. */
    public static Optional<Assignment> of(GpuNodePolicy policy) {
        var usual = of(policy.name(), policy.resolvedSpec());
        if (!policy.leaving()) {
            return Optional.of(usual);
        }
        if (!policy.restoring()) {
            return Optional.empty();
        }
        var timeout = usual.transitionTimeout;
        return Optional.of(
                new Assignment(usual.policy, policy.revision(), usual.target, timeout, usual.restorePausesAfter, true));
    }

    public OperandsSpec software() {
        return target.software();
    }

    public boolean restores() {
        return Boolean.TRUE.equals(restore);
    }

    public static Assignment of(String policy, GpuNodePolicySpec spec) {
        var pauses = spec.foreignPauses();
        var after = pauses != null && pauses.action() == ForeignPauses.Action.RESTORE ? pauses.after() : null;
        return new Assignment(
                policy, spec.revision(), spec.target(), spec.rollout().transitionTimeout(), after, null);
    }

    /** Returns the assignment for another revision of the same policy, with the current timeouts. */
    public Assignment at(String otherRevision, Target otherTarget) {
        return new Assignment(policy, otherRevision, otherTarget, transitionTimeout, restorePausesAfter, restore);
    }
}
