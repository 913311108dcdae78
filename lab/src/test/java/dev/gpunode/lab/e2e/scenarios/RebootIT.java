package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_0;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_1;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.throughout;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.simulator.host.CardModel;
import dev.gpunode.lab.simulator.host.Hardware;
import dev.gpunode.lab.simulator.host.Preset;
import dev.gpunode.lab.simulator.host.RebootOutcome;
import dev.gpunode.lab.simulator.host.Request;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Reboots that an admin asks for, and those that a change needs. */
@Scenario
@Tag("long")
class RebootIT {
    @Test
    void aRequestedRebootDrainsTheWholeNodeWithinItsBudgetsAndHappensOnce(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var health = node.health();
        pool.policy("Container").apply().awaitReady();
        var job = pool.workloads().gpuPod(node);
        var web = pool.workloads().plainPod(node, "none");
        var budget = pool.workloads().protect(web);
        var daemon = pool.workloads().operand(node, "example.com/logs", "true", "none");
        var daemonPod = daemon.podName();
        node.host().beforeEachRequest((number, request) -> {
            if (request instanceof Request.Reboot) {
                node.machine().killAgent();
            }
        });

        pool.plugin(0, "reboot", node.name());

        node.await(Reason.DRAIN_BLOCKED, web.podName());
        web.assertUndisturbed();
        assertThat(health.reboots()).isZero();

        pool.client().resource(budget).delete();

        health.awaitRepaired("RebootOnRequest Succeeded");
        eventually(() -> assertThat(node.view().annotations()).doesNotContainKey("gpunode.dev/reboot"));
        throughout(() -> assertThat(health.reboots()).isOne());
        assertThat(List.of(job, web)).allMatch(app -> app.pods().isEmpty());
        assertThat(daemon.awaitRunning().podName()).isEqualTo(daemonPod);
    }

    @Test
    void aNodeThatDoesNotComeBackIsNamedAndKeepsItsPlaceInTheBudget(NodePool pool) {
        var nodes = pool.nodes(Preset.CLEAN.hardware(), Preset.CLEAN.hardware());
        var lost = nodes.get(0);
        var next = nodes.get(1);
        var policy = pool.policy("Passthrough").apply().awaitReady();
        policy.set("rollout.transitionTimeout", "15s").apply().awaitReady();
        lost.host().setRebootOutcome(RebootOutcome.STAYS_DOWN);

        pool.plugin(0, "reboot", lost.name());
        eventually(() -> assertThat(lost.host().shutdown()).isPresent());
        pool.plugin(0, "reboot", next.name());

        policy.await(Reason.AGENT_LOST, lost.name());
        lost.await(Reason.AGENT_LOST, "reboot");
        next.await(Reason.WAITING_FOR_BUDGET, "maxUnavailable");
        throughout(() -> next.assertReason(Reason.WAITING_FOR_BUDGET));
        assertThat(next.health().reboots()).isZero();

        policy.set("rollout.transitionTimeout", "20m").apply();
        lost.machine().reboot();

        for (var node : nodes) {
            node.health().awaitRepaired("RebootOnRequest Succeeded");
            node.assertAllOnVfio();
            assertThat(node.health().reboots()).isOne();
        }
        assertThat(pool.mostTaintedAtOnce()).isOne();
    }

    @Test
    void aMigModeThatNeedsARebootGetsOneOnceRebootsAreAllowed(NodePool pool) {
        var node = pool.node(Preset.MIG.hardware().withModel(CardModel.A100).with(Hardware.Trait.NO_GPU_RESET));
        var policy = pool.policy("Container").apply().awaitReady();
        var web = pool.workloads().plainPod(node, "none");

        policy.set("mig", Map.of("7g.40gb", 1)).apply().await(Reason.REBOOT_REQUIRED, node.name());
        web.assertUndisturbed();
        assertThat(node.health().reboots()).isZero();

        policy.set("rollout.reboots", "Allowed").apply().awaitReady();

        assertThat(node.host().show().mig()).isEqualTo(Map.of(GPU_0, List.of("7g.40gb"), GPU_1, List.of("7g.40gb")));
        assertThat(node.health().reboots()).isOne();
        assertThat(web.pods()).isEmpty();
    }
}
