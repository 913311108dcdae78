package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.History.version;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_0;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.lab.e2e.scenarios.harness.History;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.e2e.scenarios.harness.TestPolicy;
import dev.gpunode.lab.simulator.host.Hang;
import dev.gpunode.lab.simulator.host.Preset;
import java.util.HashSet;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Several nodes under one policy. The checks use watches, so they see every state. */
@Scenario
@Tag("long")
class RolloutIT {
    @Test
    void staysWithinTheBudgetAndIsNeverReadyBetweenTwoNodes(NodePool pool) {
        var host = Preset.HOST_DRIVER.hardware();
        var nodes = pool.nodes(host, host, host, host);
        var policy = pool.takeOver();
        var statuses = policy.watch();

        policy.apply().awaitReady();
        nodes.forEach(TestNode::assertAllOnVfio);
        assertThat(pool.mostTaintedAtOnce()).isOne();
        assertReadyOnlyAfterTheLastRelease(pool, policy, statuses);

        var hangs =
                nodes.stream().map(node -> node.host().hang(request -> true)).toList();
        policy.workload("Container").set("rollout.maxUnavailable", "50%").apply();
        eventually(() -> assertThat(hangs).filteredOn(Hang::reached).hasSize(1));
        eventually(() -> assertThat(nodes).anySatisfy(node -> node.assertReason(Reason.WAITING_FOR_BUDGET, "canary")));
        var canary = hangs.stream().filter(Hang::reached).findFirst().orElseThrow();
        canary.release();
        eventually(() -> assertThat(hangs)
                .filteredOn(hang -> hang != canary && hang.reached())
                .hasSize(2));
        eventually(() ->
                assertThat(nodes).anySatisfy(node -> node.assertReason(Reason.WAITING_FOR_BUDGET, "maxUnavailable")));
        hangs.forEach(Hang::release);

        policy.awaitReady();
        assertThat(nodes).allSatisfy(node -> assertThat(node.drivers()).containsEntry(GPU_0, "nvidia"));
        assertThat(pool.mostTaintedAtOnce()).isEqualTo(2);
        assertReadyOnlyAfterTheLastRelease(pool, policy, statuses);
    }

    private static void assertReadyOnlyAfterTheLastRelease(
            NodePool pool, TestPolicy policy, History<GpuNodePolicy> statuses) {
        var busy = new HashSet<String>();
        long lastRelease = 0;
        for (var view : pool.nodeHistory()) {
            if (!view.released()) {
                busy.add(view.name());
            } else if (busy.remove(view.name())) {
                lastRelease = version(view.node());
            }
        }
        assertThat(busy).isEmpty();
        long released = lastRelease;
        long generation = policy.get().getMetadata().getGeneration();
        eventually(() -> assertThat(statuses.all())
                .filteredOn(version -> version.getStatus().observedGeneration() == generation)
                .filteredOn(version -> Condition.find(version.getStatus().conditions(), "Ready")
                        .orElseThrow()
                        .isTrue())
                .isNotEmpty()
                .allSatisfy(ready -> {
                    assertThat(version(ready)).isGreaterThan(released);
                    assertThat(ready.getStatus().readyNodes()).isEqualTo(4);
                }));
    }
}
