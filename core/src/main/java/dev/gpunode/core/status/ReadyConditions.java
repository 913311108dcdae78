package dev.gpunode.core.status;

import dev.gpunode.api.Condition;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.rollout.RevisionPinning;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Tells whether a Ready condition is current. Just after an edit of a policy or a label, it still describes the earlier state. */
public final class ReadyConditions {
    private ReadyConditions() {}

    /** Whether the policy's status describes its current spec. */
    public static boolean isObserved(GpuNodePolicy policy) {
        return policy.getMetadata().getGeneration() == policy.getStatus().observedGeneration();
    }

    /** Whether the policy's Ready condition is True and describes its current spec. */
    public static boolean isReady(GpuNodePolicy policy) {
        return Condition.find(policy.getStatus().conditions(), Condition.READY)
                .filter(ready -> ready.isTrue()
                        && ready.observedGeneration() == policy.getMetadata().getGeneration())
                .isPresent();
    }

    /** The node's Ready condition, if it describes the node's current spec, and that spec follows the given policy. */
    public static Optional<Condition> current(ManagedNode managed, @Nullable GpuNodePolicy policy) {
        var gpuNode = managed.gpuNode();
        if (gpuNode == null || !follows(managed, policy)) {
            return Optional.empty();
        }
        return managed.condition(Condition.READY)
                .filter(ready ->
                        ready.observedGeneration() == gpuNode.getMetadata().getGeneration());
    }

    private static boolean follows(ManagedNode managed, @Nullable GpuNodePolicy policy) {
        var spec = managed.spec();
        if (policy == null) {
            return spec.policy() == null;
        }
        return policy.name().equals(spec.policy())
                && (spec.revision() == null
                        || policy.revision().equals(spec.revision())
                        || RevisionPinning.hasFailed(managed, policy)
                        || RevisionPinning.hasLastGood(managed, policy));
    }
}
