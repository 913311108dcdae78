package dev.gpunode.core.plan;

import dev.gpunode.api.Finding;
import dev.gpunode.api.node.AppliedTarget;
import dev.gpunode.api.node.HostUser;
import java.util.List;

/** What a target means for a host. */
public sealed interface Plan {
    record Blocked(List<Finding> blockers) implements Plan {}

    /** The host already matches. */
    record InPlace(AppliedTarget target) implements Plan {}

    /** Something differs; plan again with an inspection. */
    record NeedsInspection() implements Plan {}

    /**
     * Work to do.
     *
     * @param running the host's own users that the route stops
     */
    record Change(AppliedTarget target, Route route, List<HostUser> running) implements Plan {}
}
