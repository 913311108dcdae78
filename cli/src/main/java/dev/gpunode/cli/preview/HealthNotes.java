package dev.gpunode.cli.preview;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.HealthReport;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.Health;
import dev.gpunode.api.policy.Rollout;
import dev.gpunode.core.fleet.ManagedNode;
import java.util.List;

/** Tells what a policy's health and reboot settings would do to a node. They start no revision, so the planner does not show them. */
record HealthNotes(ManagedNode node, GpuNodePolicy policy) {
    List<String> ofFaults() {
        var faults = node.health().map(HealthReport::faults).orElse(List.of());
        if (faults.isEmpty()) {
            return List.of();
        }
        var effect = switch (Health.of(policy).action()) {
            case REPORT ->
                "With health.action: Report, it is not repaired, and is not Ready until the fault has ended.";
            case QUARANTINE -> "With health.action: Quarantine, it is tainted unless health.maxUnhealthy is exceeded.";
            case REPAIR ->
                "With health.action: Repair, it is tainted unless health.maxUnhealthy is exceeded. A reset evicts the pods of that GPU"
                        + (allowsReboots() ? ", and a reboot drains the whole node." : ".");
        };
        return List.of("The node has " + Messages.some(faults) + ". " + effect);
    }

    List<String> ofBlockers(List<StatusReason> blockers) {
        boolean rebootHelps = blockers.stream()
                .anyMatch(it -> it.reason() == Reason.REBOOT_REQUIRED || it.reason() == Reason.DRIVER_VERSION_MISMATCH);
        return rebootHelps && allowsReboots()
                ? List.of(
                        "With rollout.reboots: Allowed, gpunode would drain the whole node and reboot it, at most once in 24 hours.")
                : List.of();
    }

    private boolean allowsReboots() {
        return policy.getSpec().rollout().reboots() == Rollout.Reboots.ALLOWED;
    }
}
