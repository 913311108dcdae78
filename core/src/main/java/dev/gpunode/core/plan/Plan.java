package dev.gpunode.core.plan;

import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.HostGpuClient;
import dev.gpunode.api.node.ResolvedTarget;
import java.util.List;

/** What a target means for a host. */
public sealed interface Plan {
    record Blocked(List<StatusReason> blockers) implements Plan {}

    /** The host already matches. */
    record InPlace(ResolvedTarget target) implements Plan {}

    /** Something differs; plan again with an inspection. */
    record NeedsInspection() implements Plan {}

    /**
     * Work to do.
     *
     * @param running the host's own users that the route stops
     */
    record Change(ResolvedTarget target, TransitionPlan route, List<HostGpuClient> running) implements Plan {}
}
