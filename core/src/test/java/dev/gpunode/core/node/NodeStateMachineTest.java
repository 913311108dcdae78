package dev.gpunode.core.node;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.entry;

import dev.gpunode.api.Condition;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.GpuNodeStatus;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.ManagedNode;
import io.fabric8.kubernetes.api.model.Taint;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class NodeStateMachineTest {
    private static final PodView JOB =
            new PodView("ns", "job", "u", PodView.Use.GPU_POD, Set.of(), false, false, List.of(), null);

    private final TestNode node = new TestNode("n", TestNode.policy("1")).granted();
    private final List<PodView> evicted = new ArrayList<>();
    private Instant now = TestNode.NOW;
    private boolean agentReady = true;
    private List<PodView> cachedPods = List.of();
    private List<PodView> livePods = List.of();

    private NodeAction.RequeueAfter settle() {
        var state = new NodeState(now, node.member(), agentReady, cachedPods, false, null);
        for (int i = 0; i < 20; i++) {
            var action = new NodeStateMachine(state).decide();
            if (action instanceof NodeAction.RequeueAfter rest) {
                return rest;
            } else if (action instanceof NodeAction.ListPods) {
                state = state.withListed(livePods);
                continue;
            } else if (action instanceof NodeAction.Evict evict) {
                if (evict.log() != null) {
                    node.apply(evict.log());
                }
                evicted.addAll(evict.pods());
                state = state.withRefusals(Map.of("u", "The disruption budget pdb needs 1 healthy pod"));
            } else if (action instanceof NodeAction.WriteSpec write) {
                assertThat(write.spec().grant() != null
                                || node.member().node().taintedBy().isEmpty())
                        .as("the taint goes before the grant")
                        .isTrue();
                node.spec = write.spec();
            } else if (action instanceof NodeAction.WriteStatus write) {
                node.conditions = write.status().conditions();
            } else if (action instanceof NodeAction.PatchNode patch) {
                node.apply(patch.change());
            }
            state = state.with(node.member());
        }
        throw new AssertionError("never came to rest");
    }

    private Condition ready() {
        return Condition.find(node.conditions, Condition.READY).orElseThrow();
    }

    @Test
    void clearsAGrantOnlyAfterAnUncachedListShowsNoWorkload() {
        livePods = List.of(new PodView(
                "ns", "job", "u", PodView.Use.GPU_POD, Set.of(), false, true, List.of("example.com/hold"), null));
        settle();
        assertThat(node.spec.grant().cleared()).isFalse();
        assertThat(ready().message()).contains("ns/job", "example.com/hold");
        livePods = List.of();
        settle();
        assertThat(node.spec.grant().cleared()).isTrue();
    }

    @Test
    void keepsTheTaintWhileThereIsAJournalEvenAnUnreadableOne() {
        settle();
        node.converged = true;
        node.pause(true);
        settle();
        assertThat(node.member().node().taintedBy()).contains("g1");
        node.annotations.put(WellKnownKeys.JOURNAL, "garbage");
        settle();
        assertThat(node.member().node().taintedBy()).contains("g1");
        node.annotations.remove(WellKnownKeys.JOURNAL);
        settle();
        assertThat(node.taints).isEmpty();
        assertThat(node.spec.grant()).isNull();
    }

    @Test
    void restoresForALostAgentThatHadNotBegun() {
        settle();
        node.pause(false);
        agentReady = false;
        now = settle().until().plusSeconds(1);
        assertThat(node.labels).containsEntry(TestNode.LABEL, LabelPause.PAUSED);
        settle();
        assertThat(ready().reason()).isEqualTo("AgentLost");
        assertThat(node.labels).containsEntry(TestNode.LABEL, "custom");
        assertThat(node.annotations).isEmpty();
        assertThat(node.taints).isEmpty();
    }

    @Test
    void leavesPauseJournalAndTaintForALostAgentThatWasActing() {
        settle();
        node.pause(true);
        agentReady = false;
        now = now.plus(Duration.ofDays(1));
        settle();
        assertThat(ready().reason()).isEqualTo("AgentLost");
        assertThat(node.labels).containsEntry(TestNode.LABEL, LabelPause.PAUSED);
        assertThat(node.member().node().hasJournal()).isTrue();
        assertThat(node.member().node().taintedBy()).contains("g1");
    }

    @Test
    void withdrawsAGrantAtTheDrainTimeoutAndKeepsTheReason() {
        livePods = List.of(JOB);
        cachedPods = livePods;
        assertThat(settle().until()).isEqualTo(now.plusSeconds(5));
        now = now.plus(Duration.ofMinutes(31));
        settle();
        assertThat(node.taints).isEmpty();
        assertThat(node.spec.deferral().notBefore()).isAfter(now);
        assertThat(ready().reason()).isEqualTo("DrainBlocked");
        assertThat(ready().message()).contains("ns/job", "budget pdb", "drainTimeout");
    }

    @Test
    void evictsNothingWhileAVmRuns() {
        livePods = List.of(
                JOB,
                new PodView("ns", "vm", "v", PodView.Use.VIRTUAL_MACHINE, Set.of(), false, false, List.of(), null));
        settle();
        assertThat(evicted).isEmpty();
        assertThat(ready().reason()).isEqualTo("WaitingForVirtualMachines");
    }

    @Test
    void evictsAVmOnlyUnderShutdownAndAPodOnlyUnderEvict() {
        var machine =
                new PodView("ns", "vm", "v", PodView.Use.VIRTUAL_MACHINE, Set.of(), false, false, List.of(), null);
        node.policy = TestNode.policy("1, virtualMachines: Shutdown, pods: Wait");
        livePods = List.of(JOB, machine);
        settle();
        assertThat(evicted).isEmpty();
        assertThat(ready().message()).contains("ns/job", "pods is Wait");

        livePods = List.of(machine);
        settle();
        assertThat(evicted).containsExactly(machine);
    }

    @Test
    void suspendingTakesBackAGrantOnlyUntilTheAgentHasPaused() {
        settle();
        node.pause(false);
        node.policy = TestNode.policy("1, suspend: true");
        settle();
        assertThat(node.spec.grant()).isNotNull();
        node.annotations.remove(WellKnownKeys.JOURNAL);
        settle();
        assertThat(node.spec.grant()).isNull();
    }

    @Test
    void leavesAPodOnAnotherGpuRunning() {
        livePods = List.of(JOB);
        node.spared = List.of(JOB.uid());
        settle();
        assertThat(evicted).isEmpty();
        assertThat(node.spec.grant().cleared()).isTrue();
    }

    @Test
    void doesNotTrustAClearedGrantWhoseTaintWasRemoved() {
        settle();
        node.taints = List.of();
        settle();
        assertThat(node.spec.grant()).isNull();
    }

    @ParameterizedTest
    @ValueSource(strings = {"true", "false"})
    void leavesAnAdminsTaintAndAutoscalerSettingAsTheyWere(String setting) {
        var own = new Taint("NoSchedule", "team", null, "x");
        node.taints = List.of(own);
        node.annotations.put(WellKnownKeys.SCALE_DOWN_DISABLED, setting);
        node.annotations.put(WellKnownKeys.DO_NOT_DISRUPT, setting);
        settle();
        assertThat(node.annotations)
                .containsEntry(WellKnownKeys.SCALE_DOWN_DISABLED, "true")
                .containsEntry(WellKnownKeys.DO_NOT_DISRUPT, "true");
        node.converged = true;
        settle();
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
        var unanswered = new GpuNodeStatus(1, node.conditions, now, null);
        var waiting = new ManagedNode(member.node(), gpuNode.with(gpuNode.getSpec(), unanswered), member.selection());
        var limit = now.plus(NodeStateMachine.AGENT_ACK_TIMEOUT);

        assertThat(new NodeStateMachine(new NodeState(now, waiting, true, List.of(), false, null, null, now, null))
                        .decide())
                .isEqualTo(new NodeAction.RequeueAfter(limit));
        assertThat(new NodeStateMachine(new NodeState(limit, waiting, true, List.of(), false, null, null, now, null))
                        .decide())
                .isInstanceOfSatisfying(
                        NodeAction.WriteStatus.class,
                        write -> assertThat(write.status().conditions().get(0).reason())
                                .isEqualTo("WaitingForAgent"));
    }
}
