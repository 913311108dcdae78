package dev.gpunode.core.agent;

import static dev.gpunode.core.agent.AgentFixture.GPU;
import static dev.gpunode.core.agent.AgentFixture.LABEL;
import static dev.gpunode.core.agent.AgentFixture.OTHER;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.Deferral;
import dev.gpunode.api.node.PastTransition.Outcome;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.TestApi;
import dev.gpunode.core.TestPods;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.Phase;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.HostProcess;
import dev.gpunode.core.host.KernelModule;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.step.HostWrite;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;

/** What the agent does in each phase of a transition. */
class PhasesTest {
    private final AgentFixture world = new AgentFixture(AgentFixture.PLUGINS);

    private List<Phase> phasesUntilClosed() {
        var phases = new ArrayList<Phase>();
        world.until(decision -> {
            phases.add(world.phase());
            world.now = world.now.plusSeconds(1);
            return world.phase() == Phase.RELEASING;
        });
        return phases.stream().distinct().toList();
    }

    private PodView pausedPod() {
        return TestPods.pod("exporter")
                .use(PodView.Use.NONE)
                .gates(Set.of(LABEL))
                .build();
    }

    @Test
    void aChangePassesThroughThePhasesInOrder() {
        assertThat(world.phase()).isEqualTo(Phase.IDLE);
        world.granted();

        assertThat(phasesUntilClosed())
                .containsExactly(Phase.DRAINED, Phase.PAUSING, Phase.ACTING, Phase.RESTORING, Phase.RELEASING);
        assertThat(world.settle().converged()).isTrue();
        assertThat(world.lastTransition().outcome()).isEqualTo(Outcome.SUCCEEDED);
        assertThat(world.labels).doesNotContainKey(OperandKind.DEVICE_PLUGIN.deployLabel());
    }

    @Test
    void aFailedChangeEndsWithARollback() {
        world.granted().fails = new HostWrite.Bind(OTHER, "vfio-pci")::equals;

        assertThat(phasesUntilClosed())
                .containsExactly(Phase.DRAINED, Phase.PAUSING, Phase.ACTING, Phase.ROLLING_BACK, Phase.RELEASING);
        assertThat(world.settle().serving()).isTrue();
    }

    @Test
    void requestedTriesTheFirstWritesAndDrainingDoesNotRepeatThem() {
        world.assign(Workload.PASSTHROUGH);
        world.settle();
        assertThat(world.phase()).isEqualTo(Phase.REQUESTED);
        assertThat(AgentStateMachine.willInspect(world.observed())).isTrue();
        assertThat(((Decision.Report) world.decide()).trial().pause().labels()).containsKey(LABEL);

        world.taint = "g";
        world.grant = TestApi.grant("g", "p", world.report.request(), world.now, false);
        assertThat(world.phase()).isEqualTo(Phase.DRAINING);
        assertThat(world.decide()).isEqualTo(new Decision.Report(world.report, false, null));
    }

    @Test
    void noGrantIsRequestedForAJournalThatDoesNotFit() {
        world.annotations.put("large", "x".repeat(250 * 1024));
        world.assign(Workload.PASSTHROUGH);

        assertThat(world.settle().request()).isNull();
        world.assertBlockedBy(Reason.JOURNAL_TOO_LARGE, "256 KiB");
    }

    @Test
    void pausingNamesASlowPodOnlyAfterAWhileAndGivesUpAtTheDeadline() {
        world.granted().pods.add(pausedPod());
        assertThat(world.settle().blockers()).isEmpty();
        assertThat(world.phase()).isEqualTo(Phase.PAUSING);

        world.settleAfter(Duration.ofSeconds(6));
        world.assertBlockedBy(Reason.DRAIN_BLOCKED, "ns/exporter");

        assertThat(world.settleAfterDeadline().failed()).isEmpty();
        assertThat(world.lastTransition().outcome()).isEqualTo(Outcome.ABANDONED);
        assertThat(world.labels).containsEntry(LABEL, "custom");
        assertThat(world.written).isEmpty();
    }

    @Test
    void pausingFailsTheRevisionIfAnAdminEnablesALabelAgain() {
        world.granted().until(decision -> world.phase() == Phase.PAUSING).labels.put(LABEL, "true");

        world.settleAfterDeadline();
        world.assertBlockedBy(Reason.TRANSITION_FAILED, "enabled again", "The host is unchanged.", "Fix the cause");
        assertThat(world.lastTransition().outcome()).isEqualTo(Outcome.ABANDONED);
    }

    @Test
    void actingRollsBackIfAGpuStaysInUse() {
        world.granted().until(Decision.Write.class::isInstance);
        world.processes.add(new HostProcess(7, "python", null, null, Set.of("/dev/nvidia0")));
        world.settleAfter(Duration.ofSeconds(6));
        world.assertBlockedBy(Reason.DEVICE_IN_USE, "python");

        world.settleAfterDeadline();
        assertThat(world.lastTransition().outcome()).isEqualTo(Outcome.ROLLED_BACK);
        world.processes.clear();
        world.settle();
        world.assertBlockedBy(Reason.TRANSITION_FAILED, "ran out of time", "python", "retry 1 of 3");
        assertThat(world.drivers.values()).containsOnly("nvidia");
    }

    @Test
    void actingMakesNoWriteWhileAModuleIsUnloading() {
        world.granted().untilBind().written.clear();
        world.modules.put("nvidia", new KernelModule(true, 0, List.of()));
        world.unloadingSince = world.now;
        assertThat(world.settle().blockers()).isEmpty();

        world.settleAfterDeadline();
        world.assertBlockedBy(Reason.REBOOT_REQUIRED, "stuck unloading");
        assertThat(world.written).isEmpty();
    }

    @Test
    void restoringPausesAgainIfTheHostChangesUnderTheOperands() {
        world.granted()
                .until(decision -> world.phase() == Phase.RESTORING)
                .drivers
                .put(GPU, "nvidia");

        world.untilBind();
        assertThat(world.labels).containsEntry(LABEL, LabelPause.PAUSED);
        assertThat(world.journal().orElseThrow().progress().attempts()).isOne();
        assertThat(world.settle().converged()).isTrue();
    }

    @Test
    void restoringRestartsAPluginThatListsTooFewGpusAndThenRollsBack() {
        world.granted().unlisted = 1;
        world.settle();
        world.settleAfter(Duration.ofSeconds(6));
        world.assertBlockedBy(Reason.NOT_ADVERTISED);

        world.settleAfter(Duration.ofMinutes(2));
        world.settleAfter(Duration.ofMinutes(2));
        assertThat(world.journal().orElseThrow().progress().attempts()).isEqualTo(2);
        world.settleAfterDeadline();
        assertThat(world.phase()).isEqualTo(Phase.ROLLING_BACK);

        world.unlisted = 0;
        world.settle();
        world.assertBlockedBy(Reason.TRANSITION_FAILED, "ran out of time", "rolled back");
    }

    @Test
    void aRollbackThatAWorkloadBlocksEndsWhenItsGrantIsGone() {
        world.granted().settle();
        world.assign(Workload.CONTAINER);
        world.grantRequest().fails = new HostWrite.Bind(OTHER, "nvidia")::equals;
        world.until(decision -> {
            world.now = world.now.plusSeconds(1);
            return world.phase() == Phase.ROLLING_BACK;
        });
        world.pods.add(TestPods.job("job"));
        world.processes.add(new HostProcess(7, "python", null, "job", Set.of("/dev/nvidia0")));
        world.settle();
        assertThat(world.phase()).isEqualTo(Phase.ROLLING_BACK);

        world.release();
        assertThat(world.settle().halfChanged()).isTrue();
        assertThat(world.lastTransition().cause()).contains("The rollback failed too.", "ns/job");
    }

    @Test
    void aReapplyThatAWorkloadBlocksEndsAndAsksForAGrant() {
        world.granted().settle();
        world.release();
        world.restartHost();
        world.until(decision -> world.phase() == Phase.PAUSING).pods.add(TestPods.job("job"));

        world.settleAfterDeadline();
        assertThat(world.lastTransition().outcome()).isEqualTo(Outcome.ABANDONED);
        assertThat(world.report.request().revision()).isEqualTo(world.assignment.revision());
    }

    @Test
    void aReapplyIsRequestedInPlaceOfARevisionThatIsHeldBack() {
        world.granted().settle();
        var applied = world.assignment.revision();
        world.release();
        world.restartHost();
        world.pods.add(TestPods.job("job"));
        world.assign(Workload.CONTAINER);
        assertThat(world.settle().request().revision()).isEqualTo(world.assignment.revision());

        world.deferral = new Deferral(StatusReason.of(Reason.ROLLOUT_HALTED, "The rollout is halted."), null);
        assertThat(world.settle().request().revision()).isEqualTo(applied);
        world.deferral = null;
        assertThat(world.settle().request().revision()).as("the request stands").isEqualTo(applied);
    }

    @Test
    void releasingKeepsTheClosingReportWhileThePodsStart() {
        world.granted().until(Decision.CloseJournal.class::isInstance).decide().accept(world);
        var closing = world.report;
        world.breakPods(OperandKind.SANDBOX_DEVICE_PLUGIN, 0, "ContainerCreating");
        assertThat(world.settle()).isEqualTo(closing);

        world.settleAfter(Duration.ofSeconds(6));
        world.assertBlockedBy(Reason.OPERAND_NOT_READY, "ContainerCreating");
    }

    @Test
    void livePodsAreNeededForEveryStepButNotToCopyOrCloseTheJournal() {
        world.granted();
        var needs = new HashMap<Class<?>, Set<Boolean>>();
        world.until(decision -> {
            if (world.observed().node().hasJournal()) {
                needs.computeIfAbsent(decision.getClass(), kind -> new HashSet<>())
                        .add(AgentStateMachine.needsLivePods(world.observed(), decision));
            }
            world.now = world.now.plusSeconds(1);
            return world.phase() == Phase.RELEASING;
        });

        assertThat(needs.get(Decision.Write.class)).containsExactly(true);
        assertThat(needs.get(Decision.Patch.class)).containsExactly(true);
        assertThat(needs.get(Decision.SetMarkers.class)).containsExactly(true);
        assertThat(needs.get(Decision.CloseJournal.class)).containsExactly(false);
        // The outcome is saved too, and it does depend on the pods.
        assertThat(needs.get(Decision.Save.class)).containsExactlyInAnyOrder(true, false);
    }
}
