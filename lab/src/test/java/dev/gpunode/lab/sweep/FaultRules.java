package dev.gpunode.lab.sweep;

import static dev.gpunode.lab.sweep.Violation.unless;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.HealthReport;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.api.policy.Health;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.lab.simulator.kubelet.DraDevice;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** Judges the faults that agents report, and the quarantines, on what has really happened to the GPUs. */
final class FaultRules implements MemoryCluster.Listener {
    private static final String PLUGIN = OperandKind.DEVICE_PLUGIN.deployLabel();

    private static final String REAL = "P3 no fault is replayed or invented";

    private final World world;

    /** Since when each node of the policy has reported a fault without a break. */
    private final Map<String, Long> unhealthySince = new HashMap<>();

    /** The operator's horizon when its last pass for each node began. See {@link RolloutRules}. */
    private final Map<String, Long> horizons = new HashMap<>();

    FaultRules(World world) {
        this.world = world;
    }

    void deciding(String node) {
        horizons.put(node, world.operator.horizon());
    }

    /** A driver that takes a GPU finds its faults again. After a granted change, that must happen before the taint goes. */
    void hostChanged(SimNode node) {
        for (var gpu : node.gpus) {
            if (gpu.fault != null && gpu.onNvidia().isEmpty()) {
                gpu.mustStayReported = false;
                gpu.wasResetForIt = false;
                gpu.hasPcieError &= !node.unplugged;
                gpu.pluginPaused &= node.object() != null
                        && node.object()
                                .journal()
                                .readable()
                                .map(Journal::grant)
                                .isPresent();
            }
        }
    }

    void requireClosedBreaker(long horizon, Supplier<String> what) {
        var known = unhealthySince.keySet().stream()
                .filter(node -> unhealthySince.get(node) < horizon)
                .sorted()
                .toList();
        unless(
                known.size() <= world.health.maxUnhealthy(),
                "P6 the breaker holds",
                () -> what.get() + " while " + known + " have faults");
    }

    @Override
    public void gpuNode(String name, GpuNode before, GpuNode after) {
        var health = healthOf(after);
        if (health != null
                && health.hasFaults()
                && World.POLICY.equals(after.getSpec().policy())
                && world.cluster.nodes.containsKey(name)) {
            unhealthySince.putIfAbsent(name, world.time.now());
        } else {
            unhealthySince.remove(name);
        }
        if (world.writer() == Writer.AGENT && health != null) {
            var node = world.node(name);
            var earlier = healthOf(before);
            var faulty = health.faultyDevices();
            unless(
                    faulty.stream()
                            .allMatch(device -> node.gpus.stream()
                                    .anyMatch(gpu -> gpu.fault != null && gpu.isAmong(List.of(device)))),
                    REAL,
                    () -> name + " reports " + health.faults() + " and the repairs " + health.repairs());
            unless(
                    health.equals(earlier)
                            || health.openRepair().isPresent()
                            || health.faults().stream().noneMatch(fault -> outlivesItsReset(node, fault)),
                    REAL,
                    () -> name + " reports " + health.faults() + " after a reset that has cured the GPU");
            node.gpus.stream()
                    .filter(gpu -> gpu.fault != null)
                    .forEach(gpu -> reported(
                            gpu, earlier != null && gpu.isAmong(earlier.faultyDevices()), gpu.isAmong(faulty)));
            hostChanged(node);
        }
    }

    /** A fault that needs service stays until an admin clears it, whatever has cured the GPU. */
    private static boolean outlivesItsReset(SimNode node, Fault fault) {
        return fault.source() != Fault.Origin.REPAIR
                && node.gpus.stream()
                        .anyMatch(gpu -> gpu.isAmong(List.of(fault.device()))
                                && gpu.fault != FaultClass.SERVICE
                                && gpu.wasResetForIt
                                && gpu.mustClear);
    }

    private void reported(GpuRecord gpu, boolean wasListed, boolean isListed) {
        if (isListed) {
            gpu.wasReported = true;
            gpu.mustStayReported |= !wasListed;
        } else if (gpu.isBroken()) {
            unless(!gpu.mustStayReported, "P3 no fault is forgotten", () -> gpu + " is still broken");
        } else if (gpu.wasReported || gpu.mustClear) {
            gpu.ended();
        }
    }

    @Override
    public void node(String name, NodeView before, NodeView after) {
        if (after == null) {
            unhealthySince.remove(name);
        }
        if (before == null || after == null) {
            return;
        }
        var node = world.node(name);
        if (world.writer() == Writer.OPERATOR && !hasQuarantine(before) && hasQuarantine(after)) {
            quarantined(node);
        }
        // A DRA node has no device plugin, even if an admin has given it that label.
        boolean pauses = world.writer() == Writer.AGENT
                && !before.labels().containsKey(OperandKind.DRA_DRIVER.revisionLabel())
                && LabelPause.PAUSED.equals(after.labels().get(PLUGIN))
                && !LabelPause.PAUSED.equals(before.labels().get(PLUGIN));
        boolean exposed = after.taintedBy().isEmpty() && !node.recreated && !node.lostItsTaint && !world.left;
        for (var gpu : node.gpus) {
            gpu.pluginPaused |= pauses && gpu.mustStayReported;
            unless(
                    !(gpu.pluginPaused
                            && exposed
                            && !node.isQuarantined(gpu.address)
                            && isOffered(gpu)
                            && gpu.isBroken()),
                    "P7 no faulty GPU is offered again",
                    () -> gpu + " is advertised with no taint, after gpunode restarted its device plugin");
        }
    }

    private void quarantined(SimNode node) {
        var health = healthOf(world.cluster.gpuNodes.get(node.name));
        // The operator's write follows its read, and the agent may have reported in between.
        if (health == null || !health.hasFaults() || health.pluginRestarted() != null) {
            return;
        }
        Supplier<String> what = () -> node.name + " is quarantined";
        unless(world.health.action() != Health.Action.REPORT, "P2 Report only reports", what);
        requireClosedBreaker(horizons.get(node.name), what);
    }

    private static boolean isOffered(GpuRecord gpu) {
        return Stream.concat(
                        gpu.node.kubelet.devices.free().stream(),
                        gpu.node.claims.free().stream().map(DraDevice::device))
                .anyMatch(gpu::serves);
    }

    private static boolean hasQuarantine(NodeView node) {
        return node.isQuarantined() || node.annotations().containsKey(WellKnownKeys.TAINTED_DEVICES);
    }

    static HealthReport healthOf(GpuNode gpuNode) {
        var report = gpuNode == null ? null : gpuNode.getStatus().report();
        return report == null ? null : report.health();
    }
}
