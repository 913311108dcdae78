package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.policy.ForeignPauses;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.api.policy.Target;
import dev.gpunode.api.policy.Timespan;
import io.fabric8.generator.annotation.Required;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** One revision of a policy, as a node is to carry it out. */
public record Assignment(
        @Required @JsonPropertyDescription("The policy's name.")
        String policy,

        @Required @JsonPropertyDescription("The policy's revision.")
        String revision,

        @Required @JsonPropertyDescription("What the policy asks of the host.")
        Target target,

        @Required @JsonPropertyDescription("The policy's rollout.transitionTimeout.")
        Timespan transitionTimeout,

        @JsonPropertyDescription("The policy's foreignPauses.after, if its action is Restore.") @Nullable
        Timespan restorePausesAfter,

        @JsonPropertyDescription("True when the GPUs are to go back to how they were found, whatever the target says.")
        @Nullable
        Boolean restore) {
    // SHIM: use assignment.at(revision, target)
    public Assignment(String policy, String revision, Target target, Timespan transitionTimeout) {
        this(policy, revision, target, transitionTimeout, null, null);
    }

    /** Empty for a policy that leaves its nodes as they are. */
    public static Optional<Assignment> of(GpuNodePolicy policy) {
        var usual = of(policy.name(), policy.getSpec());
        if (!policy.leaving()) {
            return Optional.of(usual);
        }
        return Optional.of(new Assignment(
                        usual.policy,
                        policy.revision(),
                        usual.target,
                        usual.transitionTimeout,
                        usual.restorePausesAfter,
                        true))
                .filter(back -> policy.restoring());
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

    /** Another revision of the same policy, at today's pace. */
    public Assignment at(String otherRevision, Target otherTarget) {
        return new Assignment(policy, otherRevision, otherTarget, transitionTimeout, restorePausesAfter, restore);
    }
}
