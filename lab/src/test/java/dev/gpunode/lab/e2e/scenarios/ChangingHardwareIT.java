package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.AUDIO_1;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_0;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_1;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.VFIO;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.simulator.host.Preset;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Reboots, hot-plug, and cards that vanish or move. */
@Scenario
@Tag("long")
class ChangingHardwareIT {
    @Test
    void bindingsComeBackAfterARebootAndAHotPlugWithNoGrant(NodePool pool) {
        var node = pool.node(Preset.CLEAN).inService();
        var policy = pool.policy("Passthrough").apply().awaitReady();
        var upToNow = node.history();
        assertThat(upToNow).anyMatch(view -> view.taint().isPresent());

        node.machine().reboot();
        eventually(node::assertAllOnVfio);
        policy.awaitReady();

        node.host().detach(GPU_1);
        policy.await(Reason.DEVICE_MISSING, node.name(), GPU_1);
        node.host().attach(GPU_1);
        policy.awaitReady();
        node.assertAllOnVfio();
        assertThat(node.drivers()).containsKeys(GPU_1, AUDIO_1);
        assertThat(node.history().stream().skip(upToNow.size()))
                .isNotEmpty()
                .allMatch(view -> view.taint().isEmpty());
    }

    @Test
    void aVmThatRestartsWhileItsCardIsHalfBoundDoesNotStopTheRest(NodePool pool) {
        var node = pool.node(Preset.CLEAN);
        var policy = pool.policy("Passthrough").apply().awaitReady();
        var vm = pool.workloads().plainPod(node, "/dev/vfio/28");

        // The group can be opened as soon as the audio function has left its host driver.
        var stopped = new AtomicBoolean();
        node.host().beforeEachRequest((number, request) -> {
            if (request.writesTo("/unbind", AUDIO_1)) {
                node.machine().stopAgent();
                stopped.set(true);
            }
        });
        node.machine().reboot();
        eventually(() -> assertThat(stopped).isTrue());
        vm.awaitRunning();
        node.machine().startAgent();

        eventually(node::assertAllOnVfio);
        policy.awaitReady();
        vm.assertRunning();
    }

    @Test
    void aRebootDoesNotPickUpATargetThatHasNoGrant(NodePool pool) {
        var nodes = pool.nodes(Preset.HOST_DRIVER.hardware(), Preset.HOST_DRIVER.hardware());
        var node = nodes.get(0);
        var policy = pool.takeOver().workload("Container").apply().awaitReady();
        var before = node.drivers();
        int writes = node.writes();

        // The dead node uses up the budget.
        nodes.get(1).machine().powerOff();
        policy.workload("Passthrough").apply();
        node.await(Reason.WAITING_FOR_BUDGET);
        node.machine().reboot();
        var boot = node.view().bootId();
        eventually(
                () -> assertThat(node.gpuNode().getStatus().report().bootId()).isEqualTo(boot));
        node.await(Reason.WAITING_FOR_BUDGET);
        assertThat(node.drivers()).isEqualTo(before);
        assertThat(node.writes()).isEqualTo(writes);

        policy.set("rollout.maxUnavailable", 2).apply();
        node.await(Reason.CONVERGED);
        node.assertAllOnVfio();
    }

    @Test
    void aGpuThatFallsOffTheBusOrMovesIsMissingAndWhatTakesItsAddressIsNeverBound(NodePool pool) {
        var node = pool.node(Preset.CLEAN);
        var policy = pool.policy("Passthrough").apply().awaitReady();
        var vm = pool.workloads().plainPod(node, "/dev/vfio/28");
        int writes = node.writes();

        node.host().dropOffBus(GPU_0);
        policy.await(Reason.DEVICE_MISSING, node.name(), GPU_0);
        assertThat(node.writes()).isEqualTo(writes);
        vm.assertRunning();

        var moved = "0000:61:00.0";
        node.host().moveCardAtNextBoot(GPU_0, moved);
        node.machine().reboot();
        var others = node.host().show().otherDrivers();
        eventually(() -> assertThat(node.drivers()).containsEntry(GPU_1, VFIO).containsEntry(AUDIO_1, VFIO));
        node.await(Reason.DEVICE_MISSING, node.name(), GPU_0);
        vm.awaitRunning();
        assertThat(node.drivers()).containsEntry(moved, null);

        node.retry();
        policy.awaitReady();
        node.assertAllOnVfio();
        assertThat(node.host().show().otherDrivers()).containsKey(GPU_0).isEqualTo(others);
        assertThat(node.host().requests().stream().skip(writes))
                .noneMatch(exchange -> exchange.toString().contains(GPU_0));
    }
}
