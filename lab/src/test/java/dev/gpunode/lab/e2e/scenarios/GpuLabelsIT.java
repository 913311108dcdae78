package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.NodeView.GPU_PRESENT;
import static dev.gpunode.lab.e2e.scenarios.harness.NodeView.PRODUCT;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.throughout;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.lab.e2e.realcluster.Command;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.OwnLab;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.simulator.host.Preset;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** The labels that describe a node's GPUs, with and without Node Feature Discovery. */
@Scenario
@Tag("long")
class GpuLabelsIT {
    private static final String DISCOVERY = "gpunode.dev/discovery";

    @Test
    void aNodeWithoutGpusIsSearchedOnceAndKeepsNoPod(NodePool pool) {
        var node = pool.unlabelledNode(Preset.CLEAN.hardware().withoutGpus());

        eventually(() -> {
            assertThat(node.view().annotations()).containsEntry(DISCOVERY, "no-gpu");
            assertThat(node.pods()).isEmpty();
        });

        throughout(() -> assertThat(node.pods()).isEmpty());
        assertThat(node.view().gpuLabels()).isEmpty();
        assertThat(node.gpuNode()).isNull();
    }

    @Test
    void theLabelsOutlastAPauseAndGoWithTheContainers(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var policy = pool.takeOver().workload("Container").apply().awaitReady();
        eventually(() -> assertThat(node.view().labels()).containsEntry(PRODUCT, "Quadro-RTX-4000"));
        int seen = node.history().size();

        policy.set("sharing", Map.of("strategy", "TimeSlicing", "replicas", 2, "rename", true))
                .apply()
                .awaitReady();

        eventually(() -> assertThat(node.view().labels()).containsEntry("nvidia.com/gpu.replicas", "2"));
        assertThat(node.history().stream().skip(seen))
                .anyMatch(view -> view.paused().contains("nvidia.com/gpu.deploy.gpu-feature-discovery"))
                .allSatisfy(view -> assertThat(view.labels()).containsEntry(PRODUCT, "Quadro-RTX-4000"));

        policy.unset("sharing").workload("Passthrough").apply().awaitReady();
        eventually(() -> assertThat(node.view().gpuLabels()).containsOnlyKeys(GPU_PRESENT));
    }

    @Test
    void anUninstallRemovesOurLabelsAndLeavesThoseOfNfd() {
        OwnLab.run("uninstalled-labels", NodePool.dist(), own -> {
            var pool = own.addPool();
            var found = pool.unlabelledNode(Preset.HOST_DRIVER.hardware());
            var besideNfd = pool.node(Preset.HOST_DRIVER);
            besideNfd.annotate("nfd.node.kubernetes.io/feature-labels", "pci-10de.present," + PRODUCT);
            besideNfd.label(PRODUCT, "from-nfd");
            found.awaitAgent();
            var policy = pool.policy("Container")
                    .set("nodeSelector.matchLabels", Map.of(GPU_PRESENT, "true"))
                    .apply();
            eventually(() -> assertThat(policy.get().getStatus().readyNodes()).isEqualTo(2));
            eventually(() -> assertThat(found.view().labels()).containsKey(PRODUCT));
            throughout(() -> assertThat(besideNfd.view().gpuLabels())
                    .isEqualTo(Map.of(GPU_PRESENT, "true", PRODUCT, "from-nfd")));

            Command.of(NodePool.dist().resolve("bin/gpunode-operator"))
                    .setting("KUBECONFIG", own.lab().kubeconfig())
                    .run("leave");

            assertThat(found.view().gpuLabels()).isEmpty();
            assertThat(found.view().annotations().keySet()).noneMatch(key -> key.startsWith("gpunode.dev/"));
            assertThat(besideNfd.view().gpuLabels()).isEqualTo(Map.of(PRODUCT, "from-nfd"));
        });
    }
}
