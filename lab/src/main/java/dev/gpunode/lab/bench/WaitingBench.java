package dev.gpunode.lab.bench;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.simulator.host.Preset;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * Measures the operator while a new revision waits on every node. One node is down and uses up the budget, so the operator
 * has to keep all the others in its queue.
 */
record WaitingBench(BenchLab rig, Figures figures, int shrink) {
    private static final List<Integer> SIZES = List.of(1000, 10_000);

    static final List<String> KEYS =
            SIZES.stream().flatMap(size -> keysOf(size).stream()).toList();

    private static final String DOWN = "down";
    private static final int EVENTS = 10;

    /** Longer than the pause between two reconciliations of a policy. */
    private static final Duration MOMENT = Duration.ofMillis(300);

    private static List<String> keysOf(int size) {
        return Stream.of("waitingStartSeconds", "waitingStartCpuSeconds", "waitingEventMillis", "waitingMiB")
                .map(key -> key + size)
                .toList();
    }

    void run() {
        var real = rig.addNode("specimen", Preset.CLEAN.hardware(), BenchLab.CONTAINERS);
        rig.awaitReady(BenchLab.CONTAINERS, 1);
        rig.lab.controlPlane().stopControllers();
        rig.api.create(BareClient.NODES, NodeShape.node(DOWN, BenchLab.CONTAINERS));
        rig.api.setConditions(DOWN, List.of(Map.of("type", "Ready", "status", "False")));
        rig.awaitQuiet();
        rig.editPolicy(BenchLab.CONTAINERS, Map.of("driver", Map.of("version", BenchLab.NEXT_DRIVER)));
        rig.await(real, BenchLab.CONTAINERS, Reason.WAITING_FOR_BUDGET);
        rig.awaitQuiet();
        var copies = new Copies(rig.api, real);
        for (int size : SIZES) {
            if (figures.wantsAny(keysOf(size))) {
                start(copies, size);
                // The first round warms up the JIT compiler.
                events(copies);
                figures.put(
                        "waitingEventMillis" + size,
                        1000 * rig.operator().cpuSecondsFor(() -> events(copies)) / EVENTS);
                figures.put("waitingMiB" + size, rig.operatorPeakMiB());
            }
        }
    }

    private void start(Copies copies, int size) {
        rig.lab.stopOperator();
        copies.growSettledTo(size / shrink);
        double floor = rig.api.secondsToList(BareClient.NODES, BareClient.GPU_NODES, BareClient.PODS);
        int all = copies.names().size() + 2;
        var start = Instant.now();
        rig.lab.startOperator();
        var pid = rig.lab.operatorPid();
        rig.await("the policy to count " + all + " waiting nodes", () -> {
            if (!rig.lab.operatorPid().equals(pid)) {
                throw new IllegalStateException("The operator ended while it started on " + all + " nodes");
            }
            return rig.api
                            .get(BareClient.POLICIES + "/" + BenchLab.CONTAINERS)
                            .at("/status/waitingNodes")
                            .asInt()
                    == all;
        });
        double seconds = BenchLab.seconds(start, Instant.now());
        rig.awaitRest();
        double cpuSeconds = Usage.of(pid).cpuSeconds();
        rig.requireCopiesUntouchedSince(start);
        figures.put("waitingStartSeconds" + size, seconds, floor);
        figures.put("waitingStartCpuSeconds" + size, cpuSeconds);
    }

    /** The last node gets a blocker and loses it again. Each event waits until the operator rests, so that no two share a reconciliation. */
    private void events(Copies copies) {
        var node = copies.names().get(copies.names().size() - 1);
        var report = copies.originalReport();
        var operator = rig.operator();
        for (int event = 0; event < EVENTS; event++) {
            var blockers = report.putArray("blockers");
            var reason = event % 2 == 0 ? Reason.RETRYING : Reason.WAITING_FOR_BUDGET;
            if (reason == Reason.RETRYING) {
                blockers.addObject().put("reason", reason.toString()).put("message", "The agent will try again.");
            }
            copies.heartbeat(node);
            copies.report(node, report);
            rig.await(node, BenchLab.CONTAINERS, reason);
            rig.await("the operator to rest", () -> operator.cpuSecondsFor(() -> BenchLab.rest(MOMENT)) < 0.025);
        }
    }
}
