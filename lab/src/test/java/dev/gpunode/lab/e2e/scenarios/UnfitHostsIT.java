package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.AUDIO_0;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.AUDIO_1;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_0;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_1;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.VFIO;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.simulator.host.Hardware;
import dev.gpunode.lab.simulator.host.Preset;
import java.io.IOException;
import java.nio.file.Files;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A host that cannot simply be switched is either handled, or refused with a specific reason before any eviction. */
@Scenario
@Tag("long")
class UnfitHostsIT {
    private static final Hardware HOST = Preset.HOST_DRIVER.hardware();

    @Test
    void aHostWithNoIommuIsRefusedUntilItBootsWithOne(NodePool pool) {
        var node = pool.node(HOST.withoutIommu());
        var job = pool.workloads().gpuPod(node);
        var policy = pool.takeOver().apply().await(Reason.NO_IOMMU, node.name(), GPU_0, "intel_iommu=on");
        node.assertUntouched();
        job.assertRunning();

        node.host().replaceHardwareAtNextBoot(HOST);
        node.machine().reboot();
        policy.awaitReady();
        node.assertAllOnVfio();
    }

    @Test
    void aStrangerInTheGroupAndTheConsoleAreRefusedUntilThePolicyGivesThemUp(NodePool pool) throws IOException {
        var nic = "0000:42:00.0";
        var node = pool.node(HOST.withStrangerInGroupOf(GPU_0).withConsoleOn(GPU_1));
        var before = node.host().show();
        var job = pool.workloads().gpuPod(node);

        var policy =
                pool.takeOver().apply().await(Reason.SHARED_IOMMU_GROUP, node.name(), GPU_0, nic, "groupNeighbours");
        policy.set("passthrough.groupNeighbours", List.of(nic))
                .apply()
                .await(Reason.CONSOLE_GPU, node.name(), GPU_1, "consoleGpu: TakeOver");
        node.assertUntouched();
        job.assertRunning();
        assertThat(showsConsole(node)).isTrue();

        policy.set("passthrough.consoleGpu", "TakeOver").apply().awaitReady();
        node.assertAllOnVfio();
        var others = new HashMap<>(before.otherDrivers());
        others.put(nic, VFIO);
        assertThat(node.host().show().otherDrivers()).isEqualTo(others);
        assertThat(showsConsole(node)).isFalse();

        policy.workload("Container")
                .set("passthrough.groupNeighbours", List.of())
                .apply()
                .awaitReady();
        assertThat(node.drivers()).isEqualTo(before.drivers());
        assertThat(node.host().show().otherDrivers()).isEqualTo(before.otherDrivers());
        assertThat(showsConsole(node)).isTrue();
    }

    @Test
    void twoGpusInOneGroupGoTogetherOrNotAtAll(NodePool pool) {
        var node = pool.node(HOST.withSharedGroup(GPU_0, GPU_1));
        var policy =
                pool.takeOver().rule("indexes", 1, "Container").apply().await(Reason.SHARED_IOMMU_GROUP, GPU_0, GPU_1);
        node.assertUntouched();

        policy.set("gpus", List.of()).apply().awaitReady();
        node.assertAllOnVfio();
    }

    @Test
    void everyFunctionOfACardMovesAndAVariantDriverIsPreferred(NodePool pool) {
        var node = pool.node(HOST.withTuringFunctions(GPU_0).withVariantDriverFor(GPU_1));
        var before = node.drivers();

        var policy = pool.takeOver().apply().awaitReady();
        assertThat(node.drivers())
                .isEqualTo(Map.of(
                        GPU_0,
                        VFIO,
                        AUDIO_0,
                        VFIO,
                        "0000:41:00.2",
                        VFIO,
                        "0000:41:00.3",
                        VFIO,
                        GPU_1,
                        "nvgrace_gpu_vfio_pci",
                        AUDIO_1,
                        VFIO));

        policy.workload("Container").apply().awaitReady();
        assertThat(node.drivers()).isEqualTo(before);
    }

    private static boolean showsConsole(TestNode node) throws IOException {
        var bind = node.host().root().resolve("sys/class/vtconsole/vtcon1/bind");
        return Files.exists(bind) && Files.readString(bind).strip().equals("1");
    }
}
