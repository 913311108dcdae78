package dev.gpunode.core.node;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.node.GpuNodeStatus;
import dev.gpunode.api.node.HealthReport;
import dev.gpunode.api.node.HealthSettings;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.node.RepairAttempt;
import dev.gpunode.api.policy.Health;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.health.HealthBreaker;
import dev.gpunode.core.status.Conditions;
import java.time.Instant;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The operator's part of health: the condition GpuHealthy, the quarantine, and the settings that the agent gets. */
record NodeHealth(NodeState state) {

    /**
     * The policy's settings. An agent of the first release gets none, because it cannot read a GpuNode that has them.
     */
    HealthSettings settings() {
        var policy =
                managed().policy().filter(it -> !it.leavingWithoutRestore()).orElse(null);
        if (policy == null || managed().reports(report -> report.ignoresUnknownFields() == null)) {
            return HealthSettings.DEFAULT;
        }
        return HealthSettings.of(
                policy, managed().hasFaults() && state.breaker().isOpen());
    }

    /** Returns empty until an agent has looked for faults. */
    Optional<Condition> condition(Conditions builder) {
        return managed().health().map(health -> {
            if (health.hasFaults()) {
                return builder.one(Condition.GPU_HEALTHY, false, describe(health));
            }
            if (health.logProblem() == null) {
                return builder.one(
                        Condition.GPU_HEALTHY, true, StatusReason.of(Reason.NO_GPU_FAULT, "No GPU has a fault."));
            }
            var message = "The agent on node %s cannot read the kernel log, so it detects no Xid: %s"
                    .formatted(managed().name(), health.logProblem());
            return builder.unknown(Condition.GPU_HEALTHY, StatusReason.of(Reason.HOST_UNREADABLE, message));
        });
    }

    /** Present while a GPU has a fault. */
    Optional<StatusReason> problem() {
        return managed().health().filter(HealthReport::hasFaults).map(this::describe);
    }

    private StatusReason describe(HealthReport health) {
        var name = managed().name();
        var faults = health.faults().isEmpty() ? "" : "Node " + name + " has " + Messages.some(health.faults()) + ". ";
        var grant = managed().spec().grant();
        var granted = Optional.ofNullable(grant)
                .filter(it -> !it.isUsedIn(managed().history()))
                .map(it -> it.scope().purpose())
                .filter(Purpose::repairs);
        var repair = health.openRepair().map(RepairAttempt::purpose).or(() -> granted);
        if (repair.isPresent()) {
            var how = repair.get().reboots() ? "a reboot" : "a reset";
            return StatusReason.of(
                    Reason.REPAIRING,
                    faults
                            + "gpunode is repairing device %s of node %s by %s."
                                    .formatted(Messages.some(health.faultyDevices()), name, how));
        }
        var policy = managed().policy().orElse(null);
        var action = policy == null ? Health.Action.REPORT : Health.of(policy).action();
        var clear = "kubectl gpunode health --clear " + name;
        if (action == Health.Action.REPAIR && health.needsService() != null) {
            return StatusReason.of(
                    Reason.NEEDS_SERVICE, faults + health.needsService() + " After service, run: " + clear);
        }
        if (policy != null && state.breaker().isOpen() && (action == Health.Action.REPAIR || !hasQuarantine())) {
            return HealthBreaker.halted(faults, policy);
        }
        if (action == Health.Action.REPAIR) {
            return StatusReason.of(
                    Reason.GPU_UNHEALTHY, faults + "The repair has not started yet. See: kubectl gpunode why " + name);
        }
        var needed = switch (Collections.max(
                health.faults().stream().map(Fault::faultClass).toList())) {
            case IGNORE, RESET ->
                "Reset the GPU, or set spec.health.action: Repair. After a reset of your own, run: " + clear;
            case REBOOT -> "It needs a reboot. Run: kubectl gpunode reboot " + name;
            case SERVICE -> "It needs service. Afterwards, run: " + clear;
        };
        return StatusReason.of(Reason.GPU_UNHEALTHY, faults + needed);
    }

    /** Brings the Node in line with the faults. The taint comes first, because it keeps pods away. */
    Optional<NodeAction> update(GpuNodeStatus status) {
        var node = managed().node();
        if (managed().isRestored() || managed().reports(NodeHealth::hasStoppedLooking)) {
            return remove(node, state.now());
        }
        return managed()
                .health()
                .flatMap(this::quarantine)
                .or(() -> Condition.find(status.conditions(), Condition.GPU_HEALTHY)
                        .filter(wanted -> !saysTheSame(wanted, node.gpuHealthy()))
                        .map(NodeAction.SetGpuHealthy::new));
    }

    /** The agent of a restored and released host reports no health, even if a missing card or a pause keeps it on the node. */
    private static boolean hasStoppedLooking(AgentReport report) {
        var applied = report.applied();
        return report.health() == null
                && report.revision() == null
                && applied != null
                && applied.assignment().restores();
    }

    /**
     * Uses DeviceTaintRules if they cover every faulty device, and the Node's taint otherwise. The new kind is added
     * before the old one is removed.
     */
    private Optional<NodeAction> quarantine(HealthReport health) {
        boolean wanted = needsQuarantine(health);
        var devices = DeviceQuarantine.of(managed(), wanted ? health.faultyDevices() : List.of());
        return wanted && !devices.isEnough()
                ? Taints.setQuarantine(managed().node(), true).or(() -> devices.update(state.now()))
                : devices.update(state.now())
                        .or(() -> Taints.setQuarantine(managed().node(), false));
    }

    private boolean hasQuarantine() {
        return managed().node().isQuarantined()
                || managed().node().annotations().containsKey(WellKnownKeys.TAINTED_DEVICES);
    }

    /** A quarantine stays while the breaker is open, and while the node has no policy. It also stays while the agent is away, because its report may not tell that the device plugin has restarted. */
    private boolean needsQuarantine(HealthReport health) {
        if (!health.hasFaults()) {
            return false;
        }
        var action = managed().policy().map(policy -> Health.of(policy).action());
        boolean stays = hasQuarantine()
                && !(action.equals(Optional.of(Health.Action.REPORT))
                        && managed().isAgentReady());
        return health.pluginRestarted() != null
                || stays
                || state.breaker().admits(managed().name());
    }

    private static boolean saysTheSame(Condition wanted, @Nullable Condition found) {
        return found != null
                && found.status().equals(wanted.status())
                && found.reason().equals(wanted.reason())
                && found.message().equals(wanted.message());
    }

    /** Removes the request for a reboot once its boot has ended. */
    Optional<NodeAction> removeOldRebootRequest() {
        var node = managed().node();
        boolean isOld = node.annotations().containsKey(WellKnownKeys.REBOOT)
                && !node.bootId().isEmpty()
                && node.rebootRequest().isEmpty()
                && !node.hasJournal();
        var change = NodeChange.NONE.annotate(WellKnownKeys.REBOOT, null);
        return isOld
                ? Optional.of(new NodeAction.PatchNode(change, "remove the request for a reboot"))
                : Optional.empty();
    }

    /** Removes the taint and the condition from a node that loses its agent, because nothing would keep them up to date. */
    static Optional<NodeAction> remove(NodeView node, Instant now) {
        return Taints.setQuarantine(node, false)
                .or(() -> new DeviceQuarantine(node, List.of()).update(now))
                .or(() -> Optional.ofNullable(node.gpuHealthy()).map(any -> new NodeAction.SetGpuHealthy(null)));
    }

    private ManagedNode managed() {
        return state.member();
    }
}
