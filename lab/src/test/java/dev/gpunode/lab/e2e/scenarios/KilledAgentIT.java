package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.VFIO;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.CLIENT;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.DCGM;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.LABELS;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.MIG_MANAGER;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.NVSM;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.PAUSED;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.VALIDATOR;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeView;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.e2e.scenarios.harness.Workloads;
import dev.gpunode.lab.simulator.host.Errno;
import dev.gpunode.lab.simulator.host.Hardware;
import dev.gpunode.lab.simulator.host.Preset;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** SIGKILL for the agent while it has labels paused. */
@Scenario
class KilledAgentIT {

    @Test
    void killedDuringThePauseItsSuccessorRestoresEachLabelExactly(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var operands = runOperands(pool, node);
        var slow = operands.get(0).slowToStop();
        var policy = pool.takeOver().apply();
        eventually(() -> assertThat(slow.terminating()).isTrue());
        assertThat(node.view().labels())
                .containsAllEntriesOf(Map.of(DCGM, PAUSED, NVSM, PAUSED, MIG_MANAGER, "false", CLIENT, ""))
                .doesNotContainKey(VALIDATOR);

        node.machine().killAgent();
        node.awaitAgent();
        assertThat(node.writes()).isZero();
        slow.allowToStop();

        policy.awaitReady();
        node.assertAllOnVfio();
        assertAsBefore(node, operands);
    }

    @Test
    @Tag("long")
    void killedAtEveryHostWriteTheNodeStillArrivesAndCanGoBack(NodePool pool) {
        var node = pool.node(withOneCard(Preset.HOST_DRIVER.hardware()));
        var before = node.host().show();
        var operands = runOperands(pool, node);
        var killed = ConcurrentHashMap.<Long>newKeySet();
        node.host().beforeEachRequest((number, request) -> {
            killed.add(node.machine().agentPid().orElseThrow());
            node.machine().killAgent();
        });

        var policy = pool.takeOver().apply();
        // Each write has a time limit of its own, as each waits for a new agent.
        BooleanSupplier arrived = () -> node.drivers().values().stream().allMatch(VFIO::equals);
        while (!arrived.getAsBoolean()) {
            int soFar = node.writes();
            assertThat(soFar).as("writes").isLessThan(20);
            eventually(() -> assertThat(node.writes() > soFar || arrived.getAsBoolean())
                    .as("progress after write %d", soFar)
                    .isTrue());
        }
        policy.awaitReady();

        assertThat(killed).hasSize(node.writes());
        assertThat(node.host().requests())
                .doesNotHaveDuplicates()
                .allMatch(exchange -> exchange.result().equals(Optional.of(Errno.OK)));
        assertAsBefore(node, operands);

        node.host().beforeEachRequest((number, request) -> {});
        policy.workload("Container").apply().awaitReady();
        assertThat(node.drivers()).isEqualTo(before.drivers());
        assertThat(node.host().show().services()).isEqualTo(before.services());
    }

    @Test
    @Tag("long")
    void lostBeforeActingTheOperatorRestoresTheLabelsAndReleasesTheNode(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var operands = runOperands(pool, node);
        var lift = node.refuseAgentUpdates("'gpunode.dev/journal' in variables.before");
        var policy = pool.takeOver().set("rollout.transitionTimeout", "3s").apply();
        eventually(() -> assertThat(node.view().paused()).contains(DCGM, NVSM));

        node.machine().stopAgent();
        policy.await(Reason.AGENT_LOST, node.name());
        node.awaitReleased();
        assertAsBefore(node, operands);
        assertThat(node.writes()).isZero();
        eventually(() -> assertThat(node.gpuNode().getSpec().grant()).isNull());

        lift.run();
        policy.set("rollout.transitionTimeout", "20m").apply();
        node.machine().startAgent();
        policy.awaitReady();
        node.assertAllOnVfio();
        assertAsBefore(node, operands);
    }

    private static List<Workloads.App> runOperands(NodePool pool, TestNode node) {
        LABELS.forEach(node::label);
        return List.of(
                pool.workloads().operand(node, DCGM, "true"), pool.workloads().operand(node, NVSM, "custom"));
    }

    private static void assertAsBefore(TestNode node, List<Workloads.App> operands) {
        assertThat(node.view()).matches(NodeView::released);
        assertThat(node.view().labels()).containsAllEntriesOf(LABELS).doesNotContainKey(VALIDATOR);
        operands.forEach(Workloads.App::awaitRunning);
    }

    /** Each write costs an agent start, and a second card would only repeat the first's. */
    private static Hardware withOneCard(Hardware host) {
        var functions = host.functions().stream()
                .filter(function -> !function.address().startsWith("0000:81:"))
                .toList();
        return new Hardware(functions, host.iommu(), host.gpuDriver(), host.console(), host.variantDeviceIds());
    }
}
