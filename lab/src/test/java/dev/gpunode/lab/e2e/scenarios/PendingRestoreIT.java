package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.DCGM;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.lab.e2e.scenarios.harness.History;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.simulator.host.Preset;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A label restore that cannot happen yet stays pending, and nothing is Ready in the meantime. */
@Scenario
@Tag("long")
class PendingRestoreIT {
    @Test
    void aPausedPodThatOutlivesTheDeadlineIsNamedAndTheLabelComesBack(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var slow = pool.workloads().slowOperand(node);
        var policy = pool.takeOver().set("rollout.transitionTimeout", "3s");
        var statuses = policy.watch();
        policy.apply();

        eventually(() -> assertThat(slow.terminating()).isTrue());
        node.awaitReleased();
        policy.await(Reason.DRAIN_BLOCKED, node.name(), slow.podName());
        assertThat(node.view().labels()).containsEntry(DCGM, "true");
        assertThat(node.writes()).isZero();
        assertNeverReady(statuses);

        policy.set("rollout.transitionTimeout", "20m").apply();
        slow.allowToStop();
        policy.awaitReady();
        node.assertAllOnVfio();
        slow.awaitRunning();
    }

    @Test
    void aRefusedRestoreIsRetriedEvenByTheNextAgent(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var operand = pool.workloads().operand(node, DCGM, "custom");
        var lift = node.refuseAgentUpdates(
                "'gpunode.dev/journal' in variables.before && object.metadata.labels['" + DCGM + "'] == 'custom'");
        var policy = pool.takeOver();
        var statuses = policy.watch();
        policy.apply().await(Reason.RETRYING, node.name(), "refused by the test");
        node.assertAllOnVfio();
        int writes = node.writes();

        node.machine().killAgent();
        node.awaitAgent();
        node.await(Reason.RETRYING);
        assertThat(node.view().paused()).contains(DCGM);
        assertThat(node.view().taint()).isPresent();
        assertNeverReady(statuses);

        lift.run();
        policy.awaitReady();
        assertThat(node.view().labels()).containsEntry(DCGM, "custom");
        assertThat(node.writes()).isEqualTo(writes);
        operand.awaitRunning();
    }

    private static void assertNeverReady(History<GpuNodePolicy> statuses) {
        assertThat(statuses.all())
                .flatMap(policy -> Condition.find(policy.getStatus().conditions(), "Ready").stream()
                        .toList())
                .isNotEmpty()
                .noneMatch(Condition::isTrue);
    }
}
