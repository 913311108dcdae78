package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.DCGM;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.NVSM;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.e2e.scenarios.harness.Workloads;
import dev.gpunode.lab.simulator.host.Preset;
import java.util.Map;
import org.junit.jupiter.api.Test;

@Scenario
class BesideGpuOperatorIT {
    @Test
    void anOrphanedPauseIsNamedWithNoPolicyAndLiftedOnlyOnceItsToolIsGone(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        node.label(DCGM, "paused-for-vgpu-change");
        node.label(NVSM, "custom_paused-for-driver-upgrade");
        node.await(Reason.FOREIGN_PAUSE, DCGM, NVSM, "kubectl gpunode repair " + node.name());
        assertThat(node.host().root().resolve("var/lib/gpunode")).doesNotExist();

        var tool = manager(pool, node, "nvidia-vgpu-device-manager");
        var policy = pool.policy("Unmanaged")
                .set("foreignPauses", Map.of("action", "Restore", "after", "1s"))
                .apply();
        eventually(() -> assertThat(node.view().labels()).containsEntry(NVSM, "custom"));
        assertThat(node.view().labels()).containsEntry(DCGM, "paused-for-vgpu-change");
        tool.delete();
        eventually(() -> assertThat(node.view().labels()).containsEntry(DCGM, "true"));
        policy.awaitReady();

        node.label(Workloads.MIG_MANAGER, "true");
        node.label("nvidia.com/mig.config.state", "rebooting");
        node.label("nvidia.com/mig.config", "all-1g.10gb");
        node.label("nvidia.com/vgpu.config", "default");
        eventually(() -> assertThat(node.view().labels()).containsEntry("nvidia.com/vgpu.config.state", "success"));
        assertThat(node.view().labels()).containsEntry("nvidia.com/mig.config.state", "rebooting");

        manager(pool, node, "nvidia-vfio-manager");
        policy.workload("Container")
                .apply()
                .await(Reason.CONFLICTING_MANAGER, node.name(), "nvidia.com/gpu.deploy.vfio-manager=false");
        assertThat(node.writes()).isZero();
    }

    private static Workloads.App manager(NodePool pool, TestNode node, String container) {
        var name = node.name() + "-" + container;
        pool.create("""
                apiVersion: v1
                kind: Pod
                metadata: {name: %1$s, namespace: default, labels: {app: %1$s}}
                spec: {nodeName: %2$s, containers: [{name: %3$s, image: manager}]}
                """.formatted(name, node.name(), container));
        return new Workloads.App(pool, name).awaitRunning();
    }
}
