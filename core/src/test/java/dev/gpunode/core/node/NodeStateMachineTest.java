package dev.gpunode.core.node;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.entry;

import dev.gpunode.api.Condition;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.core.TestApi;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.TestPods;
import dev.gpunode.core.cluster.EvictionCost;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.health.HealthBreaker;
import dev.gpunode.core.operand.OperandKind;
import io.fabric8.kubernetes.api.model.Taint;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class NodeStateMachineTest {
    private static final PodView JOB = TestPods.job("job");

    private final TestNode node = new TestNode("n", TestNode.policy("1")).granted();
    private final TestOperator operator = new TestOperator(node);

    private Condition ready() {
        return Condition.find(node.conditions, Condition.READY).orElseThrow();
    }

    @Test
    void clearsAGrantOnlyAfterAnUncachedListShowsNoWorkload() {
        operator.livePods =
                List.of(TestPods.pod("job").terminating("example.com/hold").build());
        operator.reconcile();
        assertThat(node.spec.grant().cleared()).isFalse();
        assertThat(ready().message()).contains("ns/job", "example.com/hold");
        operator.livePods = List.of();
        operator.reconcile();
        assertThat(node.spec.grant().cleared()).isTrue();
    }

    @Test
    void keepsTheTaintWhileThereIsAJournalEvenAnUnreadableOne() {
        operator.reconcile();
        node.converged = true;
        node.pause(true);
        operator.reconcile();
        assertThat(node.member().node().taintedBy()).contains("g1");
        node.annotations.put(WellKnownKeys.JOURNAL, "garbage");
        operator.reconcile();
        assertThat(node.member().node().taintedBy()).contains("g1");
        node.annotations.remove(WellKnownKeys.JOURNAL);
        operator.reconcile();
        assertThat(node.taints).isEmpty();
        assertThat(node.spec.grant()).isNull();
    }

    @Test
    void restoresForALostAgentThatHadNotBegun() {
        operator.reconcile();
        node.pause(false);
        operator.agentReady = false;
        operator.now = operator.reconcile().plusSeconds(1);
        assertThat(node.labels).containsEntry(TestNode.LABEL, LabelPause.PAUSED);
        operator.reconcile();
        assertThat(ready().reason()).isEqualTo("AgentLost");
        assertThat(node.labels).containsEntry(TestNode.LABEL, "custom");
        assertThat(node.annotations).isEmpty();
        assertThat(node.taints).isEmpty();
    }

    @Test
    void leavesPauseJournalAndTaintForALostAgentThatWasActing() {
        operator.reconcile();
        node.pause(true);
        operator.agentReady = false;
        operator.now = operator.now.plus(Duration.ofDays(1));
        operator.reconcile();
        assertThat(ready().reason()).isEqualTo("AgentLost");
        assertThat(node.labels).containsEntry(TestNode.LABEL, LabelPause.PAUSED);
        assertThat(node.member().node().hasJournal()).isTrue();
        assertThat(node.member().node().taintedBy()).contains("g1");
    }

    @Test
    void withdrawsAGrantAtTheDrainTimeoutAndKeepsTheReason() {
        operator.refusedLater.put("job", "The disruption budget pdb needs 1 healthy pod");
        operator.livePods = List.of(JOB);
        operator.cachedPods = operator.livePods;
        assertThat(operator.reconcile()).isEqualTo(operator.now.plusSeconds(5));
        operator.now = operator.now.plus(Duration.ofMinutes(31));
        operator.reconcile();
        assertThat(node.taints).isEmpty();
        assertThat(node.spec.deferral().notBefore()).isAfter(operator.now);
        assertThat(ready().reason()).isEqualTo("DrainBlocked");
        assertThat(ready().message()).contains("ns/job", "budget pdb", "drainTimeout");
    }

    @Test
    void evictsNothingWhileAVmRuns() {
        operator.livePods = List.of(JOB, TestPods.virtualMachine("vm"));
        operator.reconcile();
        assertThat(operator.evicted).isEmpty();
        assertThat(ready().reason()).isEqualTo("WaitingForVirtualMachines");
    }

    @Test
    void evictsAVmOnlyUnderShutdownAndAPodOnlyUnderEvict() {
        var machine = TestPods.virtualMachine("vm");
        node.policy = TestNode.policy("1, virtualMachines: Shutdown, pods: Wait");
        operator.livePods = List.of(JOB, machine);
        operator.reconcile();
        assertThat(operator.evicted).isEmpty();
        assertThat(ready().message()).contains("ns/job", "pods is Wait");

        operator.livePods = List.of(machine);
        operator.reconcile();
        assertThat(operator.evicted).containsExactly("vm");
    }

    @Test
    void suspendingTakesBackAGrantOnlyUntilTheAgentHasPaused() {
        operator.reconcile();
        node.pause(false);
        node.policy = TestNode.policy("1, suspend: true");
        operator.reconcile();
        assertThat(node.spec.grant()).isNotNull();
        node.annotations.remove(WellKnownKeys.JOURNAL);
        operator.reconcile();
        assertThat(node.spec.grant()).isNull();
    }

    @Test
    void leavesAPodOnAnotherGpuRunning() {
        operator.livePods = List.of(JOB);
        node.spared = List.of(JOB.uid());
        operator.reconcile();
        assertThat(operator.evicted).isEmpty();
        assertThat(node.spec.grant().cleared()).isTrue();
    }

    @Test
    void doesNotTrustAClearedGrantWhoseTaintWasRemoved() {
        operator.reconcile();
        node.taints = List.of();
        operator.reconcile();
        assertThat(node.spec.grant()).isNull();
    }

    @ParameterizedTest
    @ValueSource(strings = {"true", "false"})
    void leavesAnAdminsTaintAndAutoscalerSettingAsTheyWere(String setting) {
        var own = new Taint("NoSchedule", "team", null, "x");
        node.taints = List.of(own);
        node.annotations.put(WellKnownKeys.SCALE_DOWN_DISABLED, setting);
        node.annotations.put(WellKnownKeys.DO_NOT_DISRUPT, setting);
        operator.reconcile();
        assertThat(node.annotations)
                .containsEntry(WellKnownKeys.SCALE_DOWN_DISABLED, "true")
                .containsEntry(WellKnownKeys.DO_NOT_DISRUPT, "true");
        node.converged = true;
        operator.reconcile();
        assertThat(node.taints).containsExactly(own);
        assertThat(node.annotations)
                .containsOnly(
                        entry(WellKnownKeys.SCALE_DOWN_DISABLED, setting),
                        entry(WellKnownKeys.DO_NOT_DISRUPT, setting));
    }

    @Test
    void givesAReadyAgentAMomentToAnswerBeforeSayingThatItWaits() {
        node.spec = node.spec.withGrant(null);
        var member = node.member();
        var gpuNode = member.gpuNode();
        var unanswered = TestApi.status(1, node.conditions, operator.now, null);
        var waiting = new ManagedNode(member.node(), gpuNode.with(gpuNode.getSpec(), unanswered), member.selection());
        var limit = operator.now.plus(NodeStateMachine.AGENT_ACK_TIMEOUT);

        assertThat(new NodeStateMachine(
                                TestNode.state(waiting, operator.now, List.of()).justAssigned())
                        .decide())
                .isEqualTo(new NodeAction.RequeueAfter(limit));
        assertThat(new NodeStateMachine(new NodeState(
                                limit,
                                waiting,
                                true,
                                NodePods.cached(List.of()),
                                null,
                                operator.now,
                                null,
                                null,
                                HealthBreaker.CLOSED))
                        .decide())
                .isInstanceOfSatisfying(
                        NodeAction.WriteStatus.class,
                        write -> assertThat(write.status().conditions().get(0).reason())
                                .isEqualTo("WaitingForAgent"));
    }

    @Test
    void aNewNodeGetsAGpuNodeAndThenAnAgent() {
        node.hasGpuNode = false;
        node.reported = false;
        node.spec = GpuNodeSpec.UNASSIGNED;
        node.labels.clear();
        operator.reconcile();
        assertThat(node.spec.revision()).isEqualTo(node.policy.revision());
        assertThat(node.labels).containsEntry(WellKnownKeys.AGENT_LABEL, "true");
    }

    @Test
    void aNodeWithoutAPolicyOrAGpuLosesItsAgentAndItsGpuNode() {
        node.spec = GpuNodeSpec.UNASSIGNED;
        node.policy = null;
        assertThat(operator.reconcile()).isNull();
        assertThat(node.labels).doesNotContainKey(WellKnownKeys.AGENT_LABEL);
        assertThat(node.hasGpuNode).isFalse();
    }

    @Test
    void aNodeThatWasCreatedAgainGetsTheTaintOfItsJournal() {
        node.pause(true);
        operator.reconcile();
        assertThat(node.member().node().taintedBy()).contains("g1");
    }

    @Test
    void removesTheStartupTaintOnlyFromAReadyNode() {
        var starting =
                new TestNode("n", TestNode.policy("p", "workload: Passthrough, startupTaint: example.com/starting"));
        starting.taints = List.of(new Taint("NoSchedule", "example.com/starting", null, null));
        new TestOperator(starting).reconcile();
        assertThat(starting.taints).hasSize(1);

        starting.converged = true;
        new TestOperator(starting).reconcile();
        assertThat(starting.taints).isEmpty();
    }

    @Test
    void removesTheDevicePluginsResourceOnlyFromADraNodeAndOnlyAtZero() {
        node.resources.put("nvidia.com/gpu", 0L);
        operator.reconcile();
        assertThat(node.resources).isNotEmpty();

        node.labels.put(OperandKind.DRA_DRIVER.revisionLabel(), "revision");
        node.resources.put("nvidia.com/gpu", 2L);
        operator.reconcile();
        assertThat(node.resources).isNotEmpty();

        node.resources.put("nvidia.com/gpu", 0L);
        operator.reconcile();
        assertThat(node.resources).isEmpty();
    }

    @Test
    void deletesOnlyAStoppedClaimCheckThatNoDraDriverWillRelease() {
        var due = operator.now.plusSeconds(5);
        var check = TestPods.claiming("check")
                .operand(TestPods.operandState(OperandKind.CLAIM_CHECK, "revision", false, operator.now))
                .gates(Set.of(OperandKind.CLAIM_CHECK.deployLabel()))
                .terminating()
                .eviction(new EvictionCost(Set.of(), null, true, due))
                .build();
        operator.reconcileWith(check, TestPods.terminating("job", due));
        assertThat(operator.reconcile()).isEqualTo(due);

        operator.now = due;
        node.labels.put(OperandKind.DRA_DRIVER.revisionLabel(), "revision");
        operator.reconcile();
        assertThat(operator.patches).noneMatch(patch -> patch.startsWith("delete"));

        node.labels.remove(OperandKind.DRA_DRIVER.revisionLabel());
        operator.reconcile();
        assertThat(operator.patches)
                .filteredOn(patch -> patch.startsWith("delete"))
                .containsExactly("delete ns/check");
    }
}
