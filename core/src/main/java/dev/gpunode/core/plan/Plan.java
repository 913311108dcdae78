package dev.gpunode.core.plan;

import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.HostGpuClient;
import dev.gpunode.api.node.ResolvedTarget;
import java.util.List;

/** The result of comparing a host with a target. */
public sealed interface Plan {
    default List<StatusReason> blockers() {
        return List.of();
    }

    /** The host cannot take the target, for at least one reason. */
    record Blocked(List<StatusReason> blockers) implements Plan {}

    /** The host already matches the target. */
    record InPlace(ResolvedTarget target) implements Plan {}

    /** The host differs from the target. The caller must read the {@link DeviceUsage} and plan again. */
    record NeedsInspection() implements Plan {}

    /**
     * The applied target cannot be reapplied, because a card is missing and an unknown one has appeared. Cards of one model
     * look the same, so a recorded address may now belong to a card that has another workload.
     */
    record AddressesShifted() implements Plan {}

    /**
     * The host needs a transition.
     *
     * @param running the host's services, console and modules that the transition stops
     */
    record Change(ResolvedTarget target, TransitionPlan transition, List<HostGpuClient> running) implements Plan {}
}
