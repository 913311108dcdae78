package dev.gpunode.core.health;

import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.Health;
import java.util.Set;

/**
 * Stops quarantines and repairs when too many of a policy's nodes have faults. The cause is then probably not their hardware.
 *
 * @param unhealthy the names of the nodes that have faults
 */
public record HealthBreaker(Set<String> unhealthy, long limit) {
    public static final HealthBreaker CLOSED = new HealthBreaker(Set.of(), 1);

    /** A policy that only reports faults has nothing to stop. */
    public static HealthBreaker of(GpuNodePolicy policy, Set<String> unhealthy, int nodes) {
        var health = Health.of(policy);
        return health.action() == Health.Action.REPORT
                ? CLOSED
                : new HealthBreaker(unhealthy, health.maxUnhealthy().outOf(nodes));
    }

    public boolean isOpen() {
        return unhealthy.size() > limit;
    }

    /** A fault that has not been counted yet could be one too many. */
    public boolean admits(String node) {
        return unhealthy.contains(node) && !isOpen();
    }

    /** The message has no count, because every faulty node would then need a write whenever the count changes. */
    public static StatusReason halted(String lead, GpuNodePolicy policy) {
        var message =
                "%sMore nodes of policy %s have GPU faults than spec.health.maxUnhealthy (%s) allows, so no further node is quarantined or repaired. Look for a common cause, such as a new driver, or increase the limit.";
        return StatusReason.of(
                Reason.REPAIRS_HALTED,
                message.formatted(
                        lead, policy.name(), Health.of(policy).maxUnhealthy().toJson()),
                Remedy.edit("spec.health.maxUnhealthy"));
    }
}
