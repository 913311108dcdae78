package dev.gpunode.lab.sweep;

import static dev.gpunode.lab.sweep.Violation.unless;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.HealthReport;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.api.policy.Health;
import dev.gpunode.core.agent.AgentCheckpoint;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** What must hold about faults, quarantines and reboots once nothing is written any more. */
record HealthVerdict(World world) {
    private static final String CLEARS = "P3 the condition clears";

    void check() {
        for (var node : world.nodes) {
            var gpuNode = world.cluster.gpuNodes.get(node.name);
            if (node.staysDown) {
                unless(
                        gpuNode.getSpec().grant() != null
                                && node.object().taintedBy().isPresent(),
                        "P2 a node that does not come back keeps its slot",
                        () -> node.name + " has been released");
            } else if (gpuNode != null && node.agent.isRunning()) {
                check(node, gpuNode);
            }
        }
        world.soaks.requireFailures();
    }

    private void check(SimNode node, GpuNode gpuNode) {
        var health = FaultRules.healthOf(gpuNode);
        var onNode = node.object().gpuHealthy();
        var condition = Condition.find(gpuNode.getStatus().conditions(), Condition.GPU_HEALTHY)
                .orElse(null);
        boolean quarantined =
                node.object().isQuarantined() || !node.claims.tainted().isEmpty();
        Supplier<String> what = () -> node.name + (quarantined ? " is quarantined," : " is not quarantined,") + " has "
                + condition + " and on its Node " + onNode + ", and reports " + health;
        if (health == null) {
            unless(world.left && world.restores && !quarantined && onNode == null && condition == null, CLEARS, what);
            return;
        }
        node.gpus.forEach(gpu -> check(gpu, health));
        boolean faulty = health.hasFaults();
        unless(
                condition != null
                        && onNode != null
                        && condition.isTrue() != faulty
                        && onNode.isTrue() != faulty
                        && (faulty || !quarantined),
                faulty ? "P3 no fault is forgotten" : CLEARS,
                what);
        unless(
                health.faultyDevices().stream().allMatch(gpu -> node.isQuarantined(gpu.toString()))
                        || !isGoverned(node)
                        || world.health.action() == Health.Action.REPORT
                        || isBreakerOpen(),
                "P7 a faulty node is quarantined",
                what);
        unless(
                !new Verdict(world).isReady(node)
                        || !(faulty || node.object().annotations().containsKey(WellKnownKeys.REBOOT)),
                "P3 what it says is true",
                () -> node.name + " is Ready with " + health.faults() + " and the request "
                        + node.object().annotations().get(WellKnownKeys.REBOOT));
    }

    /** Under an open journal, an error on a GPU may be the transition's own. Without NVIDIA's driver, only the PCI bus tells anything. */
    private void check(GpuRecord gpu, HealthReport health) {
        if (gpu.fault == null || gpu.node.object().hasJournal()) {
            return;
        }
        boolean shows = gpu.isLost
                || gpu.hasPcieError
                || (gpu.isBroken() && gpu.onNvidia().isPresent() && hasNvidiaSmi(gpu.node));
        unless(
                !shows || gpu.node.unplugged || gpu.isAmong(health.faultyDevices()),
                "P3 no fault is forgotten",
                () -> gpu + " is broken, and no fault is reported");
        var left = faultsOf(gpu, health)
                .filter(fault -> fault.source() != Fault.Origin.REPAIR || isBackInService(gpu.node))
                .toList();
        unless(
                !gpu.mustClear || gpu.isBroken() || left.isEmpty(),
                CLEARS,
                () -> gpu + " is cured, and still has " + left);
    }

    private boolean isBackInService(SimNode node) {
        return !node.unplugged
                && world.cluster.gpuNodes.get(node.name).getStatus().report().serving();
    }

    /** The reasons that the node's faulty GPUs make true. A fault that the policy lets gpunode repair excuses nothing. */
    Set<Reason> excuses(SimNode node) {
        var reasons = EnumSet.noneOf(Reason.class);
        if (node.staysDown) {
            reasons.add(Reason.AGENT_LOST);
        }
        var health = FaultRules.healthOf(world.cluster.gpuNodes.get(node.name));
        for (var gpu : node.gpus) {
            if (health == null && gpu.isLost) {
                // The agent of a restored host repairs nothing, but it still has to restore this card.
                reasons.add(Reason.DEVICE_MISSING);
            }
            if (health == null || !(gpu.isLost || gpu.isAmong(health.faultyDevices()))) {
                continue;
            }
            boolean repairs = isGoverned(node) && world.health.repairs();
            boolean halted = isGoverned(node) && isBreakerOpen();
            boolean needsService = repairs && needsService(gpu, health);
            if (halted) {
                reasons.add(Reason.REPAIRS_HALTED);
            }
            if (!repairs) {
                reasons.add(Reason.GPU_UNHEALTHY);
            }
            if (needsService) {
                reasons.add(Reason.NEEDS_SERVICE);
            }
            if (gpu.isLost && (halted || !repairs || needsService)) {
                reasons.addAll(Set.of(Reason.DEVICE_MISSING, Reason.TRANSITION_FAILED, Reason.VALIDATION_FAILED));
            }
        }
        return reasons;
    }

    private boolean needsService(GpuRecord gpu, HealthReport health) {
        boolean needsReboot =
                gpu.fault == FaultClass.REBOOT || gpu.failedRepairs.contains(Purpose.RESET) || gpu.node.unplugged;
        boolean unmanaged = Safety.checkpoint(gpu.node)
                .map(AgentCheckpoint::applied)
                .filter(applied ->
                        !applied.cards().isEmpty() && !applied.assignment().restores())
                .isEmpty();
        return gpu.fault == FaultClass.SERVICE
                || gpu.repairs >= HealthPolicy.MAX_REPAIRS
                || gpu.failedRepairs.contains(Purpose.REBOOT_TO_REPAIR)
                || (needsReboot && !world.health.reboots())
                || unmanaged
                || faultsOf(gpu, health).anyMatch(fault -> fault.source() == Fault.Origin.REPAIR);
    }

    private boolean hasNvidiaSmi(SimNode node) {
        return world.fleet.hasOwnDriver() || node.kubelet.runsDriverPastGate();
    }

    private boolean isGoverned(SimNode node) {
        return World.POLICY.equals(
                world.cluster.gpuNodes.get(node.name).getSpec().policy());
    }

    private boolean isBreakerOpen() {
        return world.health.action() != Health.Action.REPORT
                && world.cluster.gpuNodes.values().stream()
                                .map(FaultRules::healthOf)
                                .filter(health -> health != null && health.hasFaults())
                                .count()
                        > world.health.maxUnhealthy();
    }

    private static Stream<Fault> faultsOf(GpuRecord gpu, HealthReport health) {
        return health.faults().stream().filter(fault -> gpu.isAmong(List.of(fault.device())));
    }
}
