package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.NodeStack.GPU;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_0;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeStack;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.simulator.host.Hardware;
import dev.gpunode.lab.simulator.host.Preset;
import dev.gpunode.lab.simulator.host.Request;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A node that is Ready gives its pods GPUs that they can use. */
@Scenario
class ValidationIT {
    @Test
    void aToolkitThatIsReadyButDoesNotWorkIsRolledBack(NodePool pool) {
        var node = pool.node(Preset.CLEAN);
        var stack = new NodeStack(pool, node);
        var policy = pool.policy("Container")
                .set("driver.version", "580.126.20")
                .apply()
                .awaitReady();
        var working = stack.image("toolkit");

        policy.set("toolkit.version", "v1.20.0-faulty").apply();

        node.await(Reason.VALIDATION_FAILED, node.name(), "Failed to initialize NVML: Unknown Error");
        eventually(() -> assertThat(stack.allocatable(GPU)).isEqualTo(2));
        assertThat(stack.image("toolkit")).isEqualTo(working);
        assertThat(policy.get().getStatus().failedNodes()).isOne();
        pool.workloads().gpuPod(node);
    }

    @Test
    @Tag("long")
    void aWorkloadThatFailsRollsItsNodeBackAndHaltsTheRollout(NodePool pool) {
        var nodes = pool.nodes(Preset.CLEAN.hardware(), Preset.CLEAN.hardware());
        var policy = pool.policy("Container")
                .set("driver.version", "570.195.03")
                .set("validation", Map.of("image", "example.com/cuda-test:1", "command", List.of("vectorAdd")))
                .apply()
                .awaitReady();

        policy.set("validation.image", "example.com/cuda-test:missing").apply();
        nodes.get(0).await(Reason.IMAGE_PULL_FAILED, "cuda-test:missing");
        policy.set("driver.version", "580.126.20")
                .set("validation.image", "example.com/cuda-test:broken")
                .apply();

        policy.await(Reason.ROLLOUT_HALTED, "spec.validation", "Result verification failed");
        assertThat(policy.get().getStatus().failedNodes()).isOne();
        eventually(() -> assertThat(nodes)
                .map(node -> Condition.find(node.gpuNode().getStatus().conditions(), Condition.READY)
                        .orElseThrow()
                        .reason())
                .containsExactlyInAnyOrder("ValidationFailed", "RolloutHalted"));
        for (var node : nodes) {
            eventually(
                    () -> assertThat(new NodeStack(pool, node).allocatable(GPU)).isEqualTo(2));
            assertThat(node.host().show().driverVersion()).isEqualTo("570.195.03");
        }
    }

    @Test
    @Tag("long")
    void aHostDriverGetsItsDeviceFilesInEveryBoot(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER.hardware().with(Hardware.Trait.NO_UDEV_RULES));
        var host = node.host().privileged();
        Runnable hasItsFiles = () -> {
            assertThat(host.isLoaded("nvidia_uvm")).isTrue();
            assertThat(node.host().root().resolve("dev/char").toFile().list())
                    .containsExactlyInAnyOrder("195:0", "195:1", "195:254", "195:255", "509:0", "509:1");
        };
        assertThat(host.exists("/dev/nvidia-uvm")).isFalse();

        pool.policy("Container").apply().awaitReady();
        hasItsFiles.run();
        var job = pool.workloads().gpuPod(node);

        node.machine().reboot();

        eventually(hasItsFiles::run);
        node.await(Reason.CONVERGED);
        job.awaitRunning();
        assertThat(node.requestsSince(0))
                .allMatch(write -> write instanceof Request.MakeNode || write instanceof Request.LoadModule);
    }

    @Test
    @Tag("long")
    void migThatThePolicyLeavesAloneIsAdvertisedAsItsInstances(NodePool pool) {
        var node = pool.node(Preset.MIG);
        var stack = new NodeStack(pool, node);
        node.host().request(new Request.Smi(false, List.of("-i", GPU_0, "-mig", "1")));
        node.machine().killAgent();

        pool.policy("Container").apply();
        node.await(Reason.NOT_ADVERTISED, GPU_0, "spec.mig");

        for (var start : List.of("9:0", "9:4")) {
            node.host().request(new Request.Smi(false, List.of("mig", "-i", GPU_0, "-cgi", start, "-C")));
        }
        node.await(Reason.NOT_ADVERTISED, "1 of the 3");
        pool.client().resource(stack.pod("device-plugin")).delete();

        node.await(Reason.CONVERGED);
        assertThat(stack.allocatable(GPU)).isOne();
        assertThat(stack.allocatable("nvidia.com/mig-3g.40gb")).isEqualTo(2);
    }
}
