package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_0;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_1;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.VFIO;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.throughout;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.DCGM;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.simulator.host.HostSummary;
import dev.gpunode.lab.simulator.host.Preset;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Steps that fail, never return, or bring the host down. */
@Scenario
class FailingStepsIT {
    @Test
    void aFailingProbeRollsBackAndIsRememberedUntilANewTargetOrARetry(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var before = node.host().show();
        var operand = pool.workloads().operand(node, DCGM, "custom");
        node.host().failProbe(VFIO, GPU_1);

        var policy = pool.takeOver().apply().await(Reason.TRANSITION_FAILED, node.name(), GPU_1, "gpunode.dev/retry");
        assertRolledBack(node, before);
        operand.awaitRunning();
        int writes = node.writes();
        node.machine().killAgent();
        node.awaitAgent();
        policy.set("priority", 1).apply().await(Reason.TRANSITION_FAILED);
        throughout(() -> assertThat(node.writes()).isEqualTo(writes));

        policy.set("passthrough.consoleGpu", "TakeOver").apply().await(Reason.TRANSITION_FAILED);
        assertRolledBack(node, before);
        assertThat(node.writes()).isGreaterThan(writes);

        node.host().clearProbeFailure(VFIO, GPU_1);
        node.retry();
        policy.awaitReady();
        node.assertAllOnVfio();
        assertThat(node.view().labels()).containsEntry(DCGM, "custom");
    }

    @Test
    @Tag("long")
    void aModuleThatIsStuckUnloadingNeedsAReboot(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        node.host().stickUnloading("nvidia_uvm");
        var policy = pool.takeOver().apply().await(Reason.REBOOT_REQUIRED, node.name(), "nvidia_uvm");

        // Only an agent that still reports can acknowledge a new revision.
        policy.set("priority", 1).apply().await(Reason.REBOOT_REQUIRED);
        assertThat(node.gpuNode().getStatus().report().revision())
                .isEqualTo(policy.get().getStatus().revision());
        node.assertUntouched();

        node.machine().reboot();
        policy.awaitReady();
        node.assertAllOnVfio();
    }

    @Test
    @Tag("long")
    void aBindThatNeverReturnsNeedsAReboot(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        node.label(DCGM, "true");
        var hang = node.hangAtBind();
        var policy = pool.takeOver().set("rollout.transitionTimeout", "5s").apply();
        node.awaitReached(hang);
        int writes = node.writes();

        policy.await(Reason.REBOOT_REQUIRED, node.name(), GPU_0);
        node.host().detach(GPU_1);
        eventually(() -> assertThat(node.gpuNode().getStatus().report().gpus()).hasSize(1));
        node.host().attach(GPU_1);
        assertThat(node.writes()).isEqualTo(writes);

        node.machine().reboot();
        policy.awaitReady();
        node.assertAllOnVfio();
        assertThat(node.view().labels()).containsEntry(DCGM, "true");
    }

    @Test
    @Tag("long")
    void aStepThatKeepsRebootingTheHostIsNotRepeated(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var before = node.host().show();
        node.label(DCGM, "custom");
        var reboots = new AtomicInteger();
        node.host().beforeEachRequest((number, request) -> {
            if (request.writesTo("vfio-pci/bind", GPU_1)) {
                reboots.incrementAndGet();
                node.machine().reboot();
            }
        });

        pool.takeOver().apply().await(Reason.TRANSITION_FAILED, node.name(), "reboots");
        assertRolledBack(node, before);
        assertThat(reboots).hasValue(2);
    }

    private static void assertRolledBack(TestNode node, HostSummary before) {
        node.awaitReleased();
        assertThat(node.drivers()).isEqualTo(before.drivers());
        assertThat(node.host().show().services()).isEqualTo(before.services());
        assertThat(node.host().show().modules()).containsAll(before.modules());
        assertThat(node.view().labels()).containsEntry(DCGM, "custom");
    }
}
