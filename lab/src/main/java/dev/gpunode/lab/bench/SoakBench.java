package dev.gpunode.lab.bench;

import dev.gpunode.lab.simulator.host.Preset;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** One agent and the operator through 1,000 transitions, between vfio-pci and a host's own driver. */
record SoakBench(BenchLab rig, Figures figures, int shrink) {
    static final List<String> KEYS = List.of("agentGrowthMiB", "operatorGrowthMiB");

    private static final int TRANSITIONS = 1000;
    private static final String POLICY = "soak";

    void run() {
        var none = Map.of("source", "None");
        var there = Map.of(
                "workload",
                "Passthrough",
                "passthrough",
                Map.of("hostDriver", "TakeOver"),
                "sandboxDevicePlugin",
                none);
        var back = Map.of("workload", "Container", "devicePlugin", none, "featureDiscovery", none);
        rig.createPolicy(POLICY, back);
        var node = rig.addNode("soaked", Preset.HOST_DRIVER.hardware(), POLICY);
        rig.awaitReady(POLICY, 1);
        var agent = Usage.of(node.agentPid());
        var operator = rig.operator();
        var agentMiB = new ArrayList<Double>();
        var operatorMiB = new ArrayList<Double>();
        for (int tenth = 0; tenth < 10; tenth++) {
            for (int pair = 0; pair < Math.max(1, TRANSITIONS / 20 / shrink); pair++) {
                changeTo(there);
                changeTo(back);
            }
            agentMiB.add(agent.residentMiB());
            operatorMiB.add(operator.residentMiB());
            System.err.printf(
                    "After %d%%: agent %.1f MiB, operator %.1f MiB%n",
                    10 * (tenth + 1), agentMiB.get(tenth), operatorMiB.get(tenth));
        }
        // The first half warms up the JIT compiler.
        figures.put("agentGrowthMiB", agentMiB.get(9) - agentMiB.get(4));
        figures.put("operatorGrowthMiB", operatorMiB.get(9) - operatorMiB.get(4));
    }

    private void changeTo(Map<String, Object> spec) {
        rig.replacePolicy(POLICY, spec);
        rig.awaitReady(POLICY, 1);
    }
}
