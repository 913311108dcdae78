package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_0;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_1;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.throughout;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeStack;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.e2e.scenarios.harness.TestPolicy;
import dev.gpunode.lab.simulator.host.CardModel;
import dev.gpunode.lab.simulator.host.Cure;
import dev.gpunode.lab.simulator.host.Hardware;
import dev.gpunode.lab.simulator.host.Preset;
import dev.gpunode.lab.simulator.host.Request;
import io.fabric8.kubernetes.api.model.Event;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Faulty GPUs under {@code health.action: Repair}. */
@Scenario
class RepairIT {
    private static final int GSP_TIMEOUT = 119;

    @Test
    void aFatalXidResetsThatGpuOnceWhileAPodOnTheOtherKeepsRunning(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var health = node.health();
        repairing(pool).apply().awaitReady();
        health.await(Reason.NO_GPU_FAULT);
        var jobs = pool.workloads().gpuPods(node, 2);
        var victim = jobs.get(0).slowToStop();

        node.host().xid(GPU_1, 94);
        node.host().xid(GPU_0, GSP_TIMEOUT);

        health.await(Reason.REPAIRING, node.name(), "Xid 119", GPU_0);
        health.awaitQuarantine();
        eventually(() -> assertThat(victim.terminating()).isTrue());
        health.assertResets(0, 0);

        victim.allowToStop();

        health.awaitRepaired("Reset Succeeded");
        health.assertResets(1, 0);
        jobs.get(1).assertUndisturbed();
        assertThat(victim.pods()).isEmpty();
        assertThat(new NodeStack(pool, node).allocatable(NodeStack.GPU)).isEqualTo(2);
        assertThat(node.host().show().services()).containsExactly(TestNode.PERSISTENCED);
        eventually(() ->
                assertThat(pool.events(node.name())).map(Event::getMessage).anyMatch(text -> text.contains("Xid 119")));
    }

    @Test
    @Tag("long")
    void anAgentThatIsKilledAtEachStageStillResetsOnlyOnce(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var health = node.health();
        var policy = repairing(pool).apply().awaitReady();
        health.await(Reason.NO_GPU_FAULT);
        var jobs = pool.workloads().gpuPods(node, 2);
        var victim = jobs.get(0).slowToStop();
        var operand = pool.workloads().slowOperand(node);
        int before = node.writes();
        var killedAt = ConcurrentHashMap.<Request>newKeySet();
        node.host().beforeEachRequest((number, request) -> {
            killedAt.add(request);
            node.machine().killAgent();
        });
        policy.set("rollout.suspend", true).apply();

        node.machine().stopAgent();
        node.host().xid(GPU_0, GSP_TIMEOUT);
        node.machine().startAgent();
        health.await(Reason.GPU_UNHEALTHY, "Xid 119");
        node.machine().killAgent();
        policy.set("rollout.suspend", false).apply();
        for (var stage : List.of(victim, operand)) {
            eventually(() -> assertThat(stage.terminating()).isTrue());
            node.machine().killAgent();
            node.awaitAgent();
            stage.allowToStop();
        }
        eventually(() -> assertThat(node.host().show().resets()).containsEntry(GPU_0, 1));
        eventually(() -> assertThat(health.repairs()).isNotEmpty().doesNotContain("Reset Running"));
        node.machine().killAgent();
        health.awaitRepaired("Reset Succeeded");

        // The log still has the Xid, and the next agent reads it from its start.
        node.machine().killAgent();
        node.awaitAgent();
        throughout(() -> health.assertReason(Reason.NO_GPU_FAULT));
        health.assertResets(1, 0);
        assertThat(killedAt).anyMatch(request -> request.runsSmi("-r"));
        assertThat(node.requestsSince(before)).doesNotHaveDuplicates();
        jobs.get(1).assertUndisturbed();
        operand.awaitRunning();
    }

    @Test
    @Tag("long")
    void migInstancesAreRebuiltUnderADriverContainer(NodePool pool) {
        var node = pool.node(Preset.CLEAN.hardware().withModel(CardModel.H100));
        repairing(pool)
                .set("driver.version", "580.126.31")
                .set("mig", Map.of("3g.40gb", 1, "2g.20gb", 1))
                .apply()
                .awaitReady();
        var built = node.host().show().mig();
        var jobs = List.of(
                pool.workloads().gpuPod(node, "nvidia.com/mig-3g.40gb"),
                pool.workloads().gpuPod(node, "nvidia.com/mig-3g.40gb"));
        int before = node.writes();

        node.host().xid(GPU_0, 48);

        node.health().awaitRepaired("Reset Succeeded");
        node.health().assertResets(1, 0);
        assertThat(node.host().show().mig()).isEqualTo(built);
        assertThat(node.requestsSince(before))
                .noneMatch(request -> request.runsSmi(GPU_1))
                .containsOnlyOnce(new Request.Smi(true, List.of("-i", GPU_0, "-pm", "1")));
        assertThat(jobs.get(0).pods()).isEmpty();
        jobs.get(1).assertUndisturbed();
        assertThat(new NodeStack(pool, node).allocatable("nvidia.com/mig-2g.20gb"))
                .isEqualTo(2);
    }

    @Test
    @Tag("long")
    void vgpusAreRebuiltOnceTheirMachineHasStopped(NodePool pool) {
        var node = pool.node(Preset.MDEV);
        repairing(pool)
                .workload("Vgpu")
                .set("vgpu", Map.of("L40-24Q", 1))
                .set("vgpuManager", Map.of("image", "registry.example.com/vgpu-manager", "version", "580.105.06"))
                .apply()
                .awaitReady();
        var built = node.host().show();
        var machine = pool.workloads().virtualMachine(node, "nvidia.com/NVIDIA_L40-24Q");
        var other = pool.workloads().virtualMachine(node, "nvidia.com/NVIDIA_L40-24Q");

        node.host().xid(GPU_0, GSP_TIMEOUT);

        node.await(Reason.WAITING_FOR_VIRTUAL_MACHINES, machine.podName());
        machine.assertUndisturbed();
        machine.delete();
        node.health().awaitRepaired("Reset Succeeded");
        node.health().assertResets(1, 0);
        assertThat(node.host().show().vgpus()).isEqualTo(built.vgpus());
        assertThat(node.host().show().virtualFunctions()).isEqualTo(built.virtualFunctions());
        other.assertUndisturbed();
    }

    @Test
    @Tag("long")
    void oldGpusThatNvLinkConnectsAreDrainedAndResetTogether(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER.hardware().with(Hardware.Trait.NVLINK));
        repairing(pool).apply().awaitReady();
        var jobs = pool.workloads().gpuPods(node, 2);

        node.host().xid(GPU_0, 74);

        node.health().awaitRepaired("Reset Succeeded");
        node.health().assertResets(1, 1);
        assertThat(jobs).allMatch(job -> job.pods().isEmpty());
    }

    @Test
    @Tag("long")
    void aResetThatDoesNotHelpIsFollowedByARebootOnlyIfThatIsAllowed(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var health = node.health();
        var policy = repairing(pool).apply().awaitReady();

        node.host().xid(GPU_0, GSP_TIMEOUT, Cure.REBOOT);

        health.await(Reason.NEEDS_SERVICE, "spec.rollout.reboots");
        assertThat(health.reboots()).isZero();

        policy.set("rollout.reboots", "Allowed").apply();

        health.awaitRepaired("Reset Failed", "RebootToRepair Succeeded");
        health.assertResets(1, 0);
        assertThat(health.reboots()).isOne();
    }

    @Test
    @Tag("long")
    void aGpuThatNothingRepairsStaysQuarantinedUntilItIsServicedAndCleared(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var health = node.health();
        repairing(pool)
                .set("rollout.reboots", "Allowed")
                .set("health.maxRepairs", 5)
                .apply()
                .awaitReady();

        node.host().xid(GPU_0, GSP_TIMEOUT, Cure.SERVICE);

        health.await(
                Reason.NEEDS_SERVICE, "was not repaired by a reboot", "kubectl gpunode health --clear " + node.name());
        node.awaitReleased();
        node.machine().killAgent();
        node.awaitAgent();
        throughout(() -> assertThat(node.view()).matches(view -> view.quarantined() && view.released(), "left alone"));
        assertThat(health.repairs()).containsExactly("Reset Failed", "RebootToRepair Failed");
        assertThat(pool.plugin(3, "health", node.name())).contains("Xid 119", GPU_0);

        node.host().service(GPU_0);
        pool.plugin(0, "health", "--clear", node.name());

        health.awaitRepaired();
        health.assertResets(1, 0);
        assertThat(health.reboots()).isOne();
    }

    @Test
    @Tag("long")
    void aGpuThatFellOffTheBusReturnsWithAReboot(NodePool pool) {
        var node = pool.node(Preset.CLEAN);
        repairing(pool)
                .set("driver.version", "580.126.31")
                .set("rollout.reboots", "Allowed")
                .apply()
                .awaitReady();

        node.host().xid(GPU_1, 79);

        node.health().awaitRepaired("RebootToRepair Succeeded");
        node.health().assertResets(0, 0);
        assertThat(node.health().reboots()).isOne();
        assertThat(new NodeStack(pool, node).allocatable(NodeStack.GPU)).isEqualTo(2);
    }

    private static TestPolicy repairing(NodePool pool) {
        return pool.policy("Container").set("health.action", "Repair");
    }
}
