package dev.gpunode.lab.bench;

import dev.gpunode.api.Condition;
import dev.gpunode.lab.e2e.local.LabNode;
import java.time.Instant;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/** The time from an Xid to the Node's condition. Each fault is on another node, because a real agent seldom has a second one. */
final class FaultBench {
    static final List<String> KEYS = List.of("faultToConditionSeconds");

    private static final int FAULTS = 10;
    private static final String GPU = "0000:41:00.0";
    private static final int DOUBLE_BIT_ERROR = 48;
    private static final String FLOOR_CONDITION = "BenchmarkFloor";

    private record NodeCondition(String node, String type) {}

    private final BenchLab rig;
    private final Figures figures;
    private final int faults;
    private final Map<NodeCondition, Instant> falseSince = new ConcurrentHashMap<>();

    FaultBench(BenchLab rig, Figures figures, int shrink) {
        this.rig = rig;
        this.figures = figures;
        this.faults = Math.max(1, FAULTS / shrink);
    }

    void run() {
        if (!figures.wantsAny(KEYS)) {
            return;
        }
        // Otherwise the later faults would be reported as too many for the policy.
        rig.editPolicy(BenchLab.CONTAINERS, Map.of("health", Map.of("maxUnhealthy", "100%")));
        var nodes = rig.growTo(faults).subList(0, faults);
        var watch = rig.watchNodes(node -> node.getStatus().getConditions().stream()
                .filter(condition -> condition.getStatus().equals("False"))
                .forEach(condition -> falseSince.putIfAbsent(
                        new NodeCondition(node.getMetadata().getName(), condition.getType()), Instant.now())));
        try (watch) {
            var seconds = nodes.stream().map(this::fault).toList();
            System.err.println("Seconds of each fault: " + seconds);
            rig.awaitQuiet();
            figures.put(
                    "faultToConditionSeconds",
                    Collections.max(seconds),
                    Collections.max(nodes.stream().map(this::floor).toList()));
        }
    }

    private double fault(LabNode node) {
        rig.awaitQuiet();
        return secondsUntilFalse(node, Condition.GPU_HEALTHY, () -> node.host().xid(GPU, DOUBLE_BIT_ERROR));
    }

    /** Two status writes, one after the other, as the agent and the operator must make them. */
    private double floor(LabNode node) {
        return secondsUntilFalse(
                node,
                FLOOR_CONDITION,
                () -> Stream.of("Unknown", "False")
                        .forEach(status -> rig.api.setConditions(
                                node.name(), List.of(Map.of("type", FLOOR_CONDITION, "status", status)))));
    }

    private double secondsUntilFalse(LabNode node, String type, Runnable cause) {
        var condition = new NodeCondition(node.name(), type);
        if (falseSince.containsKey(condition)) {
            throw new IllegalStateException(type + " of node " + node.name() + " was False before the measurement");
        }
        var start = Instant.now();
        cause.run();
        rig.await(type + " of node " + node.name() + " to be False", () -> falseSince.containsKey(condition));
        return BenchLab.seconds(start, Objects.requireNonNull(falseSince.get(condition)));
    }
}
