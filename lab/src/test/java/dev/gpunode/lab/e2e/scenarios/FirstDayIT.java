package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.NodeStack.GPU;
import static dev.gpunode.lab.e2e.scenarios.harness.NodeView.GPU_PRESENT;
import static dev.gpunode.lab.e2e.scenarios.harness.NodeView.PRODUCT;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.lab.e2e.kubelet.LabKubelet;
import dev.gpunode.lab.e2e.monitoring.Prometheus;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeStack;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.process.Children;
import dev.gpunode.lab.simulator.host.Preset;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What a user of GPU Operator needs on the first day works with no other tool in the cluster. */
@Scenario
class FirstDayIT {
    @Test
    void onePolicyGivesANewNodeSlotsLabelsAndMetrics(NodePool pool, @TempDir Path dir) throws IOException {
        var node = pool.unlabelledNode(Preset.CLEAN.hardware());
        var stack = new NodeStack(pool, node);

        // The host name keeps the policy away from the nodes of other tests.
        pool.policy("Container")
                .set("nodeSelector.matchLabels", Map.of(GPU_PRESENT, "true", "kubernetes.io/hostname", node.name()))
                .set("sharing", Map.of("strategy", "TimeSlicing", "replicas", 4))
                .set("driver.version", "580.126.20")
                .set("driver.moduleParameters.nvidia.NVreg_RestrictProfilingToAdminUsers", "0")
                .set("metricsExporter.source", "Managed")
                .apply()
                .awaitReady();

        assertThat(stack.allocatable(GPU)).isEqualTo(8);
        assertThat(stack.file("/proc/driver/nvidia/params").lines()).contains("RestrictProfilingToAdminUsers: 0");
        eventually(() -> assertThat(node.view().labels())
                .containsAllEntriesOf(Map.of(
                        PRODUCT,
                        "Quadro-RTX-4000-SHARED",
                        "nvidia.com/gpu.count",
                        "2",
                        "nvidia.com/gpu.replicas",
                        "4",
                        "nvidia.com/cuda.driver-version.full",
                        "580.126.20")));
        assertThat(node.view().labels()).doesNotContainKey(LabKubelet.NFD_LABEL);
        var exporter =
                stack.pod("metrics-exporter").getMetadata().getAnnotations().get(LabKubelet.ADDRESS);
        try (var children = new Children(dir)) {
            var prometheus = new Prometheus(children, dir, exporter);
            var query = "DCGM_FI_DEV_FB_FREE{modelName='Quadro RTX 4000', Hostname='" + node.name() + "'}";
            eventually(() -> assertThat(prometheus.now(query)).containsExactly(8192.0, 8192.0));
        }
    }
}
