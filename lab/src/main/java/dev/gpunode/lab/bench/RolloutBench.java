package dev.gpunode.lab.bench;

import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;

/** A driver upgrade of 20 nodes with real agents, whose image pulls and driver loads take time. */
record RolloutBench(BenchLab rig, Figures figures, int shrink) {
    static final List<String> KEYS = List.of("rolloutOverIdeal");

    private static final int NODES = 20;
    private static final int AT_ONCE = 4;
    private static final Duration PULL = Duration.ofSeconds(10);
    private static final Duration LOAD = Duration.ofSeconds(10);

    void run() {
        if (!figures.wantsAny(KEYS)) {
            return;
        }
        rig.editPolicy(BenchLab.CONTAINERS, Map.of("rollout", Map.of("maxUnavailable", AT_ONCE)));
        var nodes = rig.growTo(Math.max(AT_ONCE, NODES / shrink));
        rig.awaitQuiet();
        for (var node : nodes) {
            node.host().setPullTime(PULL);
            node.host().setBuildTime(LOAD);
        }
        var start = Instant.now();
        rig.editPolicy(BenchLab.CONTAINERS, Map.of("driver", Map.of("version", BenchLab.NEXT_DRIVER)));
        rig.awaitReady(BenchLab.CONTAINERS, nodes.size());
        double seconds = BenchLab.seconds(start, Instant.now());
        int waves = (nodes.size() + AT_ONCE - 1) / AT_ONCE;
        figures.put("rolloutSeconds", seconds);
        figures.put(
                "rolloutOverIdeal",
                seconds / PULL.plus(LOAD.multipliedBy(waves)).toSeconds());
    }
}
