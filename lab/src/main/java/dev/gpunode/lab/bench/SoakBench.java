package dev.gpunode.lab.bench;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.simulator.host.Preset;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** One agent and the operator through 1,000 transitions, between vfio-pci and a host's own driver. */
record SoakBench(BenchLab rig, Figures figures, int shrink) {
    static final List<String> KEYS = List.of("agentGrowthMiB", "operatorGrowthMiB");

    private static final int TRANSITIONS = 1000;

    void run() {
        var none = Map.of("source", "None");
        rig.createPolicy(
                "there",
                Map.of(
                        "workload",
                        "Passthrough",
                        "passthrough",
                        Map.of("hostDriver", "TakeOver"),
                        "sandboxDevicePlugin",
                        none));
        rig.createPolicy("back", Map.of("workload", "Container", "devicePlugin", none, "featureDiscovery", none));
        var node = rig.addNode("soaked", Preset.HOST_DRIVER.hardware(), "back");
        rig.await(node, "back", Reason.CONVERGED);
        var agent = Usage.of(node.agentPid());
        var operator = rig.operator();
        var agentMiB = new ArrayList<Double>();
        var operatorMiB = new ArrayList<Double>();
        for (int tenth = 0; tenth < 10; tenth++) {
            for (int pair = 0; pair < Math.max(1, TRANSITIONS / 20 / shrink); pair++) {
                rig.move(node, "there");
                rig.move(node, "back");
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
}
