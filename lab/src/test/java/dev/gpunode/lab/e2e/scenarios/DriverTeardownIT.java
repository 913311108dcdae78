package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.NodeStack.DRIVER_ROOT;
import static dev.gpunode.lab.e2e.scenarios.harness.NodeStack.GPU;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_0;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_1;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.kubelet.OperandContainer;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeStack;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.simulator.host.Errno;
import dev.gpunode.lab.simulator.host.Exchange;
import dev.gpunode.lab.simulator.host.HostProcess;
import dev.gpunode.lab.simulator.host.Preset;
import dev.gpunode.lab.simulator.host.Request;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Removing a managed driver leaves the host clean, however its pod died. */
@Scenario
@Tag("long")
class DriverTeardownIT {
    private static final String SWITCH = "nvidia.com/gpu.deploy.driver";
    private static final String FIRMWARE = DRIVER_ROOT + "/lib/firmware";
    private static final List<String> FILES =
            List.of("/run/nvidia/nvidia-driver.pid", "/run/nvidia/nvidia-driver.state");

    @Test
    void aHalfUnmountedDriverIsClearedWithItsGpuGoneAndTheNextStartsAfresh(NodePool pool) {
        var node = pool.node(Preset.CLEAN);
        var host = node.host();
        var stack = new NodeStack(pool, node);
        var atBoot = host.show();
        pool.policy("Container").set("driver.version", "580.105.08").apply().awaitReady();
        var running = host.show();
        var firstPod = stack.uid("driver");

        host.detach(GPU_0);
        node.await(Reason.DEVICE_MISSING, GPU_0);
        assertThat(node.drivers()).doesNotContainKey(GPU_0);

        // The agent is stopped, so that the leftovers can be seen.
        // An earlier failed shutdown would leave a second mount.
        node.machine().stopAgent();
        host.privileged().mountDriverRoot();
        node.label(SWITCH, "false");
        eventually(() -> assertThat(stack.pods().keySet()).doesNotContain("driver"));
        assertThat(host.show().mounts()).filteredOn(DRIVER_ROOT::equals).hasSize(2);
        assertThat(host.show().mounts()).containsOnlyOnce(DRIVER_ROOT + "/proc");
        assertThat(host.show().firmwarePath()).isEqualTo(FIRMWARE);
        assertThat(FILES).allMatch(host.privileged()::exists);

        node.machine().startAgent();
        eventually(() -> assertClean(node, atBoot.mounts()));
        node.awaitReleased();
        assertThat(node.view().labels()).containsEntry(SWITCH, "false");

        host.attach(GPU_0);
        node.await(Reason.OPERAND_DISABLED, SWITCH);
        node.label(SWITCH, "true");
        node.await(Reason.CONVERGED);
        assertThat(stack.uid("driver")).isNotEqualTo(firstPod);
        assertThat(stack.restarts("driver")).isZero();
        assertThat(stack.allocatable(GPU)).isEqualTo(2);
        assertThat(host.show())
                .usingRecursiveComparison()
                .ignoringFields("writes")
                .isEqualTo(running);
        assertUnloadsSucceeded(node);
    }

    @Test
    void aGpuThatReturnsIsAdvertisedAgainWithoutRestartingTheDriver(NodePool pool) {
        var node = pool.node(Preset.CLEAN);
        var host = node.host();
        var stack = new NodeStack(pool, node);
        pool.policy("Container").set("driver.version", "580.105.09").apply().awaitReady();

        host.detach(GPU_1);
        node.await(Reason.DEVICE_MISSING, GPU_1);
        stack.annotate("device-plugin", OperandContainer.KILL, "to forget the GPU");
        eventually(() -> assertThat(stack.restarts("device-plugin")).isPositive());
        eventually(() -> assertThat(stack.allocatable(GPU)).isOne());
        host.attach(GPU_1);
        node.await(Reason.CONVERGED);
        assertThat(stack.allocatable(GPU)).isEqualTo(2);
        assertThat(stack.restarts("driver")).isZero();
    }

    @Test
    void aModuleThatDependsOnTheDriverIsUnloadedOnlyOnceItIsUnused(NodePool pool) {
        var node = pool.node(Preset.CLEAN);
        var host = node.host();
        var stack = new NodeStack(pool, node);
        var atBoot = host.show();
        var policy = pool.policy("Container")
                .set("driver.version", "580.105.10")
                .apply()
                .awaitReady();

        assertThat(host.privileged().insertDependentModule("acme_rdma")).isEqualTo(Errno.OK);
        int user = host.startProcess(HostProcess.service("acme", "acmed", "/dev/acme_rdma"));
        int asked = node.writes();
        policy.workload("Passthrough").set("sandboxDevicePlugin.source", "None").apply();
        node.await(Reason.DEVICE_IN_USE, "acme_rdma", "nothing is forced");
        assertThat(node.writes()).isEqualTo(asked);

        host.endProcess(user);
        policy.awaitReady();
        assertClean(node, atBoot.mounts());
        assertThat(stack.pods().keySet()).isEmpty();
        assertThat(host.requests())
                .contains(new Exchange(new Request.UnloadModule("acme_rdma"), Optional.of(Errno.OK)));
        assertUnloadsSucceeded(node);
    }

    private static void assertUnloadsSucceeded(TestNode node) {
        assertThat(node.host().requests())
                .filteredOn(exchange -> exchange.request() instanceof Request.UnloadModule)
                .allMatch(
                        exchange -> exchange.equals(new Exchange(exchange.request(), Optional.of(Errno.OK))),
                        "succeeded");
    }

    private static void assertClean(TestNode node, List<String> ownMounts) {
        var host = node.host().show();
        assertThat(host.mounts()).isEqualTo(ownMounts).contains("/dev/pts", "/dev/shm", "/sys/fs/cgroup");
        assertThat(host.firmwarePath()).isEmpty();
        assertThat(host.modules()).noneMatch(module -> module.startsWith("nvidia"));
        assertThat(FILES).noneMatch(node.host().privileged()::exists);
    }
}
