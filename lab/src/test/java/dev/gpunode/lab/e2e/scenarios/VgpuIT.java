package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_0;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_1;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.throughout;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.CLIENT;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.PAUSED;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.lab.e2e.kubelet.OperandContainer;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeStack;
import dev.gpunode.lab.e2e.scenarios.harness.NodeView;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.e2e.scenarios.harness.TestPolicy;
import dev.gpunode.lab.e2e.scenarios.harness.Workloads;
import dev.gpunode.lab.simulator.host.CardModel;
import dev.gpunode.lab.simulator.host.Errno;
import dev.gpunode.lab.simulator.host.Hardware;
import dev.gpunode.lab.simulator.host.Preset;
import dev.gpunode.lab.simulator.host.Request;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** vGPUs on both of the kernel's interfaces, under a vGPU manager that gpunode runs or that the host has. */
@Scenario
class VgpuIT {
    private static final String SMALL = "L40-8Q";
    private static final String LARGE = "L40-24Q";
    private static final String PREFIX = "nvidia.com/NVIDIA_";
    private static final String MANAGER = "vgpu-manager";
    private static final String VERSION = "580.105.06";
    private static final String PLUGIN = "nvidia.com/gpu.deploy.sandbox-device-plugin";
    private static final String VALIDATOR = "nvidia.com/gpu.deploy.sandbox-validator";

    @Test
    void mediatedDevicesOutliveAKilledAgentAndANewManagerWaitsForTheirMachine(NodePool pool) {
        var node = pool.node(Preset.MDEV);
        var stack = new NodeStack(pool, node);
        var policy = managed(pool, Map.of(SMALL, 6)).apply().awaitReady();
        assertAdvertises(node, GpuInfo.Kind.MDEV);

        killedHalfwayItsSuccessorFinishesAndRestoresEachLabelExactly(pool, node, policy);
        assertThat(stack.allocatable(PREFIX + LARGE)).isEqualTo(4);
        var machine = machineOnTheSecondVgpu(pool, node);
        whatTheCardCannotHoldIsRefusedBeforeAnyEviction(node, policy);
        onlyWhatDiffersIsChangedAndAHeldVgpuStays(node, policy, machine);
        aNewManagerImageWaitsForTheRunningMachineAndNamesIt(stack, policy, machine);

        // A manager that dies as it shuts down leaves its mounts behind.
        stack.annotate(MANAGER, OperandContainer.SHUTDOWN, "halfway");
        goesToPassthrough(node, policy);
        assertThat(stack.pods()).doesNotContainKey(MANAGER);
        assertThat(node.host().show().mounts()).doesNotContain(NodeStack.DRIVER_ROOT);
        policy.workload("Vgpu").set("vgpu", Map.of(LARGE, 1)).apply().awaitReady();
        assertVgpus(node, LARGE, 1);
        assertThat(stack.allocatable(PREFIX + LARGE)).isEqualTo(2);
    }

    /** The third card has no virtual functions, and so has mediated devices on any kernel. */
    @Test
    @Tag("long")
    void vendorVfioUnderTheHostsOwnManagerOutlivesAKilledAgent(NodePool pool) {
        var third = "0000:c1:00.0";
        var cards = Preset.VENDOR_VFIO.hardware().withCard(third, 42).withModel(third, CardModel.T4);
        var node = pool.node(cards.withGpuDriver(Hardware.GpuDriver.VGPU_MANAGER));
        var stack = new NodeStack(pool, node);
        var rule = Map.of(
                "match",
                Map.of("addresses", List.of(third)),
                "workload",
                "Vgpu",
                "vgpu",
                Map.of("T4-4Q", 2, "T4-4A", 1));
        var policy = pool.policy("Vgpu")
                .set("vgpu", Map.of(SMALL, 6))
                .set("gpus", List.of(rule))
                .apply()
                .awaitReady();
        assertAdvertises(node, GpuInfo.Kind.VENDOR_VFIO);
        assertThat(node.host().show().vgpus().get(third)).containsExactly("T4-4A", "T4-4Q", "T4-4Q");
        assertThat(node.requestsSince(0)).containsOnlyOnce(new Request.SriovManage(false, true, GPU_0));
        assertThat(stack.pods()).containsOnlyKeys("sandbox-device-plugin");
        assertThat(stack.allocatable("nvidia.com/GRID_T4-4Q")).isEqualTo(2);

        killedHalfwayItsSuccessorFinishesAndRestoresEachLabelExactly(pool, node, policy);
        var machine = machineOnTheSecondVgpu(pool, node);
        whatTheCardCannotHoldIsRefusedBeforeAnyEviction(node, policy);
        onlyWhatDiffersIsChangedAndAHeldVgpuStays(node, policy, machine);

        machine.delete();
        goesToPassthrough(node, policy.set("passthrough.hostDriver", "TakeOver").unset("gpus"));
        policy.workload("Vgpu")
                .set("vgpu", Map.of(LARGE, 1))
                .set("gpus", List.of(rule))
                .apply()
                .awaitReady();
        assertVgpus(node, LARGE, 1);
        assertThat(node.host().show().services()).containsExactly("nvidia-vgpu-mgr.service");
    }

    @Test
    @Tag("long")
    void lateFunctionsAreAwaitedWithADeadlineAndARebootRebuildsEveryLayer(NodePool pool) {
        var node = pool.node(Preset.VENDOR_VFIO.hardware().withModel(CardModel.H100));
        node.host().setFunctionDelay(Duration.ofHours(1));
        var policy = managed(pool, Map.of("H100XM-3-40C", 1, "H100XM-2-20C", 2));

        policy.set("rollout.transitionTimeout", "10s").apply();
        node.await(Reason.TRANSITION_FAILED, "ran out of time", "virtual functions", "has 0 of 8");
        node.awaitReleased();

        policy.set("rollout.transitionTimeout", "20m").apply();
        eventually(() -> assertThat(node.gpuNode().getSpec().assignment().transitionTimeout())
                .hasToString("20m"));
        node.retry();
        node.await(Reason.TRANSITIONING, "Waiting for virtual functions", GPU_0 + " has 0 of 8");
        node.host().setFunctionDelay(Duration.ofSeconds(1));
        policy.awaitReady();
        var built = node.host().show();
        assertThat(built.virtualFunctions()).isEqualTo(Map.of(GPU_0, 8, GPU_1, 8));
        assertThat(built.mig().values()).containsOnly(List.of("2g.20gb", "2g.20gb", "3g.40gb"));
        assertThat(built.vgpus().values()).containsOnly(List.of("H100XM-2-20C", "H100XM-2-20C", "H100XM-3-40C"));

        var machine = pool.workloads().virtualMachine(node, PREFIX + "H100XM-3-40C");
        int before = node.writes();
        int versions = node.history().size();
        node.machine().reboot();
        eventually(() -> assertThat(node.host().show().vgpus()).isEqualTo(built.vgpus()));
        policy.awaitReady();
        assertThat(node.host().show().mig()).isEqualTo(built.mig());
        machine.awaitRunning();
        // The host refuses a vGPU before its instance, and the functions would wipe instances that came first.
        assertThat(node.exchangesSince(before))
                .allMatch(exchange -> exchange.result().equals(Optional.of(Errno.OK)));
        assertThat(node.requestsSince(before))
                .filteredOn(request -> request.runsSmi("-cgi"))
                .hasSize(6);
        assertThat(node.history().stream().skip(versions))
                .allMatch(view -> view.taint().isEmpty(), "no grant");
    }

    private static void killedHalfwayItsSuccessorFinishesAndRestoresEachLabelExactly(
            NodePool pool, TestNode node, TestPolicy policy) {
        node.label(CLIENT, "false");
        var validator = pool.workloads().operand(node, VALIDATOR, "custom", "none");
        var labels = node.view().labels();
        int before = node.writes();
        var hang = node.host().hang(request -> node.writes() == before + 4);

        policy.set("vgpu", Map.of(LARGE, 2)).apply();
        node.awaitReached(hang);
        assertThat(node.host().show().vgpus().get(GPU_0)).hasSize(3);
        assertThat(node.view().labels())
                .containsAllEntriesOf(Map.of(PLUGIN, PAUSED, VALIDATOR, PAUSED, CLIENT, "false"));
        assertThat(validator.pods()).isEmpty();
        node.machine().killAgent();
        hang.release();

        policy.awaitReady();
        assertVgpus(node, LARGE, 2);
        assertThat(node.view()).matches(NodeView::released);
        assertThat(node.view().labels()).isEqualTo(labels);
        assertThat(node.writes() - before).as("12 removed and 4 made").isEqualTo(16);
        validator.awaitRunning();
    }

    private static void whatTheCardCannotHoldIsRefusedBeforeAnyEviction(TestNode node, TestPolicy policy) {
        int writes = node.writes();
        int versions = node.history().size();
        for (var wanted : List.of(Map.of("L40-9Q", 1), Map.of(SMALL, 7), Map.of(SMALL, 1, LARGE, 1))) {
            policy.set("vgpu", wanted)
                    .apply()
                    .await(Reason.UNSUPPORTED_PROFILE, node.name(), "6x " + SMALL, "2x " + LARGE);
        }
        assertThat(node.writes()).isEqualTo(writes);
        assertThat(node.history().stream().skip(versions)).allMatch(NodeView::released, "released");
    }

    private static void onlyWhatDiffersIsChangedAndAHeldVgpuStays(
            TestNode node, TestPolicy policy, Workloads.App machine) {
        int writes = node.writes();
        policy.set("vgpu", Map.of(LARGE, 1)).apply().awaitReady();
        assertVgpus(node, LARGE, 1);
        assertThat(node.writes() - writes).as("one removal on each card").isEqualTo(2);
        machine.assertUndisturbed();
    }

    private static void aNewManagerImageWaitsForTheRunningMachineAndNamesIt(
            NodeStack stack, TestPolicy policy, Workloads.App machine) {
        var node = stack.node();
        var manager = stack.uid(MANAGER);
        int writes = node.writes();

        policy.set("vgpuManager.version", "595.58.02").apply();
        policy.await(Reason.WAITING_FOR_VIRTUAL_MACHINES, node.name(), machine.podName());
        throughout(() -> assertThat(node.host().show().driverVersion()).isEqualTo(VERSION));
        assertThat(stack.uid(MANAGER)).isEqualTo(manager);
        assertThat(stack.pod(MANAGER).getMetadata().getDeletionTimestamp()).isNull();
        assertThat(node.writes()).isEqualTo(writes);
        machine.assertUndisturbed();

        machine.delete();
        policy.awaitReady();
        assertThat(stack.image(MANAGER)).endsWith("/vgpu-manager:595.58.02-ubuntu24.04");
        assertThat(node.host().show().driverVersion()).isEqualTo("595.58.02");
        assertVgpus(node, LARGE, 1);
    }

    private static void goesToPassthrough(TestNode node, TestPolicy policy) {
        policy.workload("Passthrough").unset("vgpu").apply().awaitReady();
        node.assertAllOnVfio();
        assertThat(node.host().show().virtualFunctions().values()).containsOnly(0);
    }

    /** So that keeping the first vGPU of a card is not enough. */
    private static Workloads.App machineOnTheSecondVgpu(NodePool pool, TestNode node) {
        var first = pool.workloads().virtualMachine(node, PREFIX + LARGE);
        var second = pool.workloads().virtualMachine(node, PREFIX + LARGE);
        first.delete();
        eventually(() -> assertThat(first.pods()).isEmpty());
        return second;
    }

    private static void assertAdvertises(TestNode node, GpuInfo.Kind kind) {
        assertThat(node.gpuNode().getStatus().report().gpus().subList(0, 2)).allSatisfy(gpu -> {
            assertThat(gpu.vgpu().kind()).isEqualTo(kind);
            assertThat(gpu.vgpu().offered()).isEqualTo(Map.of(SMALL, 6, LARGE, 2));
            assertThat(gpu.vgpu().present()).isEqualTo(Map.of(SMALL, 6));
        });
        assertVgpus(node, SMALL, 6);
    }

    private static TestPolicy managed(NodePool pool, Map<String, Integer> vgpus) {
        return pool.policy("Vgpu")
                .set("vgpu", vgpus)
                .set("vgpuManager", Map.of("image", "registry.example.com/vgpu-manager", "version", VERSION));
    }

    private static void assertVgpus(TestNode node, String type, int count) {
        var each = Collections.nCopies(count, type);
        assertThat(node.host().show().vgpus()).containsAllEntriesOf(Map.of(GPU_0, each, GPU_1, each));
    }
}
