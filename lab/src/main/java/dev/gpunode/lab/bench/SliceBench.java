package dev.gpunode.lab.bench;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.lab.e2e.local.LabNode;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;

/** What the ResourceSlices of other nodes cost the programs. The floor of each figure is measured with only the real node's slice. */
record SliceBench(BenchLab rig, Figures figures, int shrink) {
    static final List<String> KEYS = List.of(
            "slicesOperatorMiB5000",
            "slicesOperatorCpuSeconds5000",
            "slicesAgentMiB5000",
            "slicesAgentCpuSeconds5000",
            "slicesPlanSeconds5000");

    private static final int SLICES = 5000;
    private static final String POLICY = "claims";

    void run() {
        rig.createPolicy(
                POLICY,
                Map.of("workload", "Container", "allocation", "Dra", "driver", Map.of("version", BenchLab.DRIVER)));
        var node = rig.addNode("specimen", BenchLab.eightGpus(), POLICY);
        rig.awaitReady(POLICY, 1);
        rig.awaitQuiet();
        rig.lab.controlPlane().stopControllers();
        var floors = measure(node);
        copySlice(node);
        var values = measure(node);
        KEYS.forEach(key ->
                figures.put(key, Objects.requireNonNull(values.get(key)), Objects.requireNonNull(floors.get(key))));
    }

    /** Each program starts anew, so that it has to read whatever it wants of the slices. */
    private Map<String, Double> measure(LabNode node) {
        var values = new HashMap<String, Double>();
        rig.lab.killOperator();
        rig.lab.awaitOperator();
        rig.awaitRest();
        values.put("slicesOperatorCpuSeconds5000", rig.operator().cpuSeconds());
        values.put("slicesOperatorMiB5000", rig.operatorPeakMiB());
        node.killAgent();
        var agent = Usage.of(rig.lab.awaitReady(node).agentPid());
        rig.awaitQuiet();
        rig.awaitReady(POLICY, 1);
        values.put("slicesAgentCpuSeconds5000", agent.cpuSeconds());
        values.put("slicesAgentMiB5000", agent.peakMiB());
        values.put(
                "slicesPlanSeconds5000",
                new Plugin(rig.lab)
                        .medianSeconds(node.name(), "plan", "-f", upgradeFile().toString()));
        return values;
    }

    private void copySlice(LabNode node) {
        var model = rig.api.get(BareClient.SLICES).at("/items/0/spec");
        if (!model.path("nodeName").asText().equals(node.name())) {
            throw new IllegalStateException("Node " + node.name() + " is Ready, but has no ResourceSlice to copy");
        }
        BareClient.forAll(
                IntStream.range(1, SLICES / shrink)
                        .mapToObj(number -> Copies.PREFIX + number)
                        .toList(),
                name -> {
                    var spec = model.<ObjectNode>deepCopy().put("nodeName", name);
                    spec.withObjectProperty("pool").put("name", name);
                    rig.api.create(
                            BareClient.SLICES,
                            BareClient.JSON.valueToTree(Map.of("metadata", Map.of("name", name), "spec", spec)));
                });
    }

    private Path upgradeFile() {
        var policy =
                ((ObjectNode) rig.api.get(BareClient.POLICIES + "/" + POLICY)).retain("apiVersion", "kind", "spec");
        policy.putObject("metadata").put("name", POLICY);
        policy.withObject("/spec/driver").put("version", BenchLab.NEXT_DRIVER);
        var file = rig.lab.logs().resolve("upgrade.json");
        try {
            return Files.writeString(file, policy.toString());
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot write " + file, e);
        }
    }
}
