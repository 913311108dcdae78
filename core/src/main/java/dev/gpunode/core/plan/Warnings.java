package dev.gpunode.core.plan;

import dev.gpunode.api.StatusReason;
// SHIM: use Planner.warnings, and delete this file
import dev.gpunode.api.node.Assignment;
import dev.gpunode.core.host.Host;
import java.util.List;

public final class Warnings {
    private Warnings() {}

    public static List<StatusReason> of(
            String where, Host host, LastAppliedState past, NodeClusterState cluster, Assignment assigned) {
        return new Planner(where, host, null, past, cluster).warnings(assigned);
    }
}
