package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.NodeStack.GPU;
import static dev.gpunode.lab.e2e.scenarios.harness.NodeStack.PASSTHROUGH_GPU;
import static dev.gpunode.lab.e2e.scenarios.harness.NodeStack.REGISTRY;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_0;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_1;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.VFIO;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeStack;
import dev.gpunode.lab.e2e.scenarios.harness.NodeView;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.simulator.host.Preset;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Moving one GPU or all GPUs between containers and virtual machines, with a managed driver and with a host driver. */
@Scenario
@Tag("long")
class SplitNodeIT {
    private static final String CHECKPOINT = "/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint";

    @ParameterizedTest
    @EnumSource(names = {"CLEAN", "HOST_DRIVER"})
    void onlyThePodsOnAMovingGpuLeaveUnlessTheKubeletCannotSayWhichTheyAre(Preset preset, NodePool pool) {
        var node = pool.node(preset);
        var stack = new NodeStack(pool, node);
        var atBoot = node.host().show();
        var policy = pool.takeOver()
                .workload("Container")
                .set("driver.version", "580.95.05")
                .set("metricsExporter.source", "Managed")
                .apply()
                .awaitReady();
        var whole = node.host().show();

        var staying = pool.workloads().gpuPod(node);
        var idle = pool.workloads().idleGpuPod(node);
        policy.rule("addresses", GPU_1, "Passthrough").apply().awaitReady();
        assertAdvertises(stack, "nvidia", VFIO);
        assertThat(idle.pods()).isEmpty();
        staying.assertRunning();
        assertThat(stack.pods().keySet()).hasSize(preset == Preset.CLEAN ? 7 : 5);
        assertThat(stack.pods().values().stream()
                        .flatMap(pod -> Stream.concat(
                                pod.getSpec().getInitContainers().stream(), pod.getSpec().getContainers().stream())))
                .allSatisfy(container -> assertThat(container.getImage()).startsWith(REGISTRY + "/nvidia/"));

        policy.rule("addresses", GPU_1, "Container").apply().awaitReady();
        assertAdvertises(stack, "nvidia", "nvidia");
        staying.assertUndisturbed();

        node.host().privileged().write(CHECKPOINT, "{\"Data\": {\"PodDev");
        policy.rule("addresses", GPU_1, "Passthrough").apply().awaitReady();
        assertAdvertises(stack, "nvidia", VFIO);
        assertThat(staying.pods()).isEmpty();

        var last = pool.workloads().gpuPod(node);
        policy.workload("Passthrough").apply().awaitReady();
        assertAdvertises(stack, VFIO, VFIO);
        assertThat(last.pods()).isEmpty();
        assertThat(stack.pods().keySet()).containsExactly("sandbox-device-plugin");
        assertThat(node.host().show().mounts()).isEqualTo(atBoot.mounts());
        assertThat(node.host().show().driverVersion()).isEqualTo(atBoot.driverVersion());

        var rebinding = node.hangAtBind();
        var unbind = "/sys/bus/pci/drivers/vfio-pci/unbind";
        HostStackIT.showsInTime(
                () -> node.host().write(unbind, GPU_0.getBytes(StandardCharsets.UTF_8)), node, Reason.TRANSITIONING);
        rebinding.release();
        node.await(Reason.CONVERGED);
        assertAdvertises(stack, VFIO, VFIO);

        policy.workload("Container").set("gpus", List.of()).apply().awaitReady();
        assertAdvertises(stack, "nvidia", "nvidia");
        assertThat(node.host().show())
                .usingRecursiveComparison()
                .ignoringFields("writes", "modules")
                .isEqualTo(whole);
        assertThat(node.history())
                .extracting(NodeView::bootId)
                .containsOnly(node.view().bootId());
    }

    private static void assertAdvertises(NodeStack stack, String first, String second) {
        assertThat(stack.node().drivers()).containsEntry(GPU_0, first).containsEntry(GPU_1, second);
        long passedThrough = Stream.of(first, second).filter(VFIO::equals).count();
        assertThat(stack.allocatable(PASSTHROUGH_GPU)).isEqualTo(passedThrough);
        assertThat(stack.allocatable(GPU)).isEqualTo(2 - passedThrough);
    }
}
