package dev.gpunode.lab.sweep;

import static dev.gpunode.lab.sweep.Timeline.MINUTE;
import static dev.gpunode.lab.sweep.Timeline.SECOND;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.lab.simulator.host.Cure;
import dev.gpunode.runtime.ApiClients;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Repairs, reboots and soaks on several nodes, which share one budget. */
class SharedBudgetTest {
    private static ScriptedFleet twoNodes(RolloutSettings pace, HealthPolicy health) {
        return new ScriptedFleet(Fleet.BARE, 2, Target.OLD_DRIVER, pace, health);
    }

    @Test
    void aNodeThatDoesNotComeBackIsNamedAndKeepsItsSlot() {
        var fleet = twoNodes(RolloutSettings.ONE_BY_ONE, HealthPolicy.REBOOTS);
        var other = fleet.world.nodes.get(1);
        fleet.node.willStayDown = true;
        fleet.node.requestReboot();
        fleet.requireRest(Reason.AGENT_LOST, Reason.CONVERGED);
        assertThat(fleet.message(fleet.node)).contains("has not come back from its reboot");

        fleet.xid(other, 0, 79, Cure.REBOOT);
        fleet.requireRest(Reason.AGENT_LOST, Reason.WAITING_FOR_BUDGET);

        fleet.node.powerOn();
        fleet.requireRest(Reason.CONVERGED, Reason.CONVERGED);
        assertThat(fleet.world.nodes).allMatch(node -> node.reboots == 1);
    }

    @Test
    void aRebootWaitsForTheDisruptionBudgetOfAPodWithoutAGpu() {
        var fleet = twoNodes(RolloutSettings.ONE_BY_ONE, HealthPolicy.UNSET);
        fleet.world.cluster.guarded.add(Pods.WEB_SERVER + ".gpu-0.1");
        fleet.node.requestReboot();
        fleet.requireRest(Reason.DRAIN_BLOCKED, Reason.CONVERGED);
        assertThat(fleet.evictions()).isEmpty();

        fleet.world.cluster.guarded.clear();
        fleet.requireRest(Reason.CONVERGED, Reason.CONVERGED);
        assertThat(fleet.node.reboots).isOne();
    }

    @Test
    void aWriteThatHangsIsEndedByOneReboot() {
        var fleet = ScriptedFleet.oneNode(HealthPolicy.REBOOTS);
        fleet.node.struck = true;
        fleet.node.writesHang = true;
        fleet.world.apply(Target.PASSTHROUGH, RolloutSettings.ONE_BY_ONE);

        fleet.requireRest(Reason.CONVERGED);
        assertThat(fleet.node.reboots).isOne();
    }

    @Test
    void theBreakerStopsRepairsUntilTheLimitIsRaised() {
        var fleet = twoNodes(RolloutSettings.TWO_AT_ONCE, HealthPolicy.RESETS);
        fleet.world.operator.kill(MINUTE);
        fleet.world.nodes.forEach(node -> fleet.xid(node, 0, 119, Cure.RESET));
        fleet.world.settle();
        assertThat(fleet.world.nodes)
                .allMatch(node ->
                        node.resets == 0 && node.object().gpuHealthy().reason().equals("RepairsHalted"));
        fleet.requireRest(Reason.REPAIRS_HALTED, Reason.REPAIRS_HALTED);

        fleet.world.use(HealthPolicy.RESETS.withMaxUnhealthy(2));
        fleet.requireRest(Reason.CONVERGED, Reason.CONVERGED);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2})
    void theFleetsBudgetHoldsAcrossPolicies(int limit) {
        var world = new World(1, Fleet.BARE, 2, false, null);
        var json = ApiClients.serialization();
        var second = json.convertValue(Target.NEW_DRIVER.spec(RolloutSettings.TWO_AT_ONCE, false), ObjectNode.class);
        second.withObject("/nodeSelector/matchLabels").put("pool", "others");
        world.nodes.get(1).edit(NodeChange.NONE.label("pool", "others"));
        world.cluster.apply("others", json.convertValue(second, GpuNodePolicySpec.class));
        world.apply(Target.OLD_DRIVER, RolloutSettings.TWO_AT_ONCE);
        world.limitFleet(limit);
        world.settle();

        world.nodes.forEach(SimNode::requestReboot);
        world.time.pass(15 * SECOND);
        assertThat(world.cluster.gpuNodes.values())
                .filteredOn(gpuNode -> gpuNode.getSpec().grant() != null)
                .hasSize(limit);

        world.settle();
        assertThat(world.nodes).allMatch(node -> node.reboots == 1 && new Verdict(world).isReady(node));
    }

    @Test
    void aFaultDuringTheSoakRollsTheCanaryBackAndSparesTheOtherNode() {
        var fleet = twoNodes(RolloutSettings.ONE_BY_ONE, HealthPolicy.RESETS.withSoak());
        fleet.world.apply(Target.NEW_DRIVER, RolloutSettings.ONE_BY_ONE);
        fleet.passUntil("serving soaking");
        fleet.xid(fleet.node, 0, 119, Cure.RESET);

        fleet.requireRest(Reason.TRANSITION_FAILED, Reason.ROLLOUT_HALTED);
        fleet.world.nodes.forEach(node -> new Verdict(fleet.world).requireAt(node, Target.OLD_DRIVER));
        assertThat(fleet.evictions()).noneMatch(line -> line.contains("gpu-1"));
    }

    @Test
    void aCanaryThatLosesAGpuIsRolledBackWithBothGpus() {
        var fleet = twoNodes(RolloutSettings.ONE_BY_ONE, HealthPolicy.REBOOTS.withSoak());
        fleet.world.apply(Target.NEW_DRIVER, RolloutSettings.ONE_BY_ONE);
        fleet.passUntil("serving soaking");
        fleet.xid(fleet.node, 0, 79, Cure.REBOOT);

        fleet.requireRest(Reason.TRANSITION_FAILED, Reason.ROLLOUT_HALTED);
        new Verdict(fleet.world).requireAt(fleet.node, Target.OLD_DRIVER);
    }

    @Test
    void aNodeThatWasFaultyBeforeARolloutNeitherFailsItNorHoldsItBack() {
        var fleet = twoNodes(RolloutSettings.TWO_AT_ONCE, HealthPolicy.QUARANTINE.withSoak());
        fleet.xid(fleet.node, 0, 119, Cure.SERVICE);
        fleet.requireRest(Reason.GPU_UNHEALTHY, Reason.CONVERGED);

        fleet.world.apply(Target.NEW_DRIVER, RolloutSettings.TWO_AT_ONCE);

        fleet.requireRest(Reason.GPU_UNHEALTHY, Reason.CONVERGED);
        fleet.world.nodes.forEach(node -> new Verdict(fleet.world).requireAt(node, Target.NEW_DRIVER));
    }

    @Test
    void aRetryOfACanaryThatFailedItsSoakLiftsTheHalt() {
        var fleet = twoNodes(RolloutSettings.ONE_BY_ONE, HealthPolicy.RESETS.withSoak());
        fleet.world.apply(Target.NEW_DRIVER, RolloutSettings.ONE_BY_ONE);
        fleet.passUntil("serving soaking");
        fleet.xid(fleet.node, 0, 119, Cure.RESET);
        fleet.requireRest(Reason.TRANSITION_FAILED, Reason.ROLLOUT_HALTED);

        // The operator sees the annotation before the agent does.
        fleet.node.kubelet.kill(Kubelet.AGENT, 20 * SECOND);
        fleet.node.edit(NodeChange.NONE.annotate(WellKnownKeys.RETRY, "1"));
        fleet.world.soaks.forgetFaults();

        fleet.requireRest(Reason.CONVERGED, Reason.CONVERGED);
    }
}
