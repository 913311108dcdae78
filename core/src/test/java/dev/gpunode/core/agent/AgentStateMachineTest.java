package dev.gpunode.core.agent;

import static dev.gpunode.core.agent.AgentFixture.GPU;
import static dev.gpunode.core.agent.AgentFixture.LABEL;
import static dev.gpunode.core.agent.AgentFixture.OTHER;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.entry;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.HostGpuClient;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.TestApi;
import dev.gpunode.core.TestPods;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.HostProcess;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.step.HostWrite;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class AgentStateMachineTest {
    private static final HostProcess PERSISTENCED =
            new HostProcess(9, "nvidia-persiste", "nvidia-persistenced.service", null, Set.of("/dev/nvidia0"));

    private final AgentFixture world = new AgentFixture();

    private void assertClosedWithExactLabels() {
        assertThat(world.labels).containsEntry(LABEL, "custom");
        assertThat(world.annotations).doesNotContainKey(WellKnownKeys.JOURNAL);
    }

    private void assertBlockedBy(Reason reason, AgentReport report) {
        assertThat(report.converged()).isFalse();
        assertThat(report.blockers()).extracting(StatusReason::reason).first().isEqualTo(reason);
    }

    @Test
    void pausesOnlyOnANodeThatCarriesThisGrantsTaint() {
        world.granted();
        for (var taint : Arrays.asList(null, "an-older-grant")) {
            world.taint = taint;
            assertThat(world.settle().request()).isNotNull();
            assertClosedWithExactLabels();
        }
        assertThat(world.written).isEmpty();
        world.taint = world.grant.id();
        assertThat(world.settle().converged()).isTrue();
        assertThat(world.drivers).containsOnly(entry(GPU, "vfio-pci"), entry(OTHER, "vfio-pci"));
        assertClosedWithExactLabels();
    }

    @Test
    void waitsForAGrantThatIsClearedAndCoversItsWholeScope() {
        var grant = world.granted().grant;
        var narrow = TestApi.request(grant.scope().revision(), List.of(GPU), List.of());
        for (var weak : List.of(
                TestApi.grant(grant.id(), "p", grant.scope(), world.now, false),
                TestApi.grant(grant.id(), "p", narrow, world.now, true))) {
            world.grant = weak;
            assertThat(world.settle().request()).isNotNull();
        }
        assertThat(world.written).isEmpty();
    }

    @Test
    void finishesAnOpenJournalBeforeItReadsANewTarget() {
        world.granted().untilBind();
        var begun = world.assignment.revision();
        world.assign(Workload.CONTAINER);
        var report = world.settle();
        assertThat(report.applied().revision()).isEqualTo(begun);
        assertThat(world.drivers.values()).containsOnly("vfio-pci");
        assertThat(report.request().revision()).isEqualTo(world.assignment.revision());
    }

    @Test
    void isActingOnTheNodeAndInTheStateFileBeforeItsFirstHostWrite() {
        world.granted().until(Decision.Write.class::isInstance);
        assertThat(world.journal().orElseThrow().acting()).isTrue();
        assertThat(world.stateFile().journal().acting()).isTrue();
        assertThat(world.labels).containsEntry(LABEL, LabelPause.PAUSED);
    }

    @Test
    void neitherStepsNorRestoresWhileTheHostLockIsHeld() {
        world.granted();
        for (Predicate<Decision> next :
                List.<Predicate<Decision>>of(AgentFixture::isBind, Decision.CloseJournal.class::isInstance)) {
            world.until(next).inFlight = new Writes.InFlight("unbind it", world.now);
            world.now = world.now.plus(Duration.ofHours(1));
            assertBlockedBy(Reason.REBOOT_REQUIRED, ((Decision.Report) world.decide()).report());
            world.inFlight = null;
        }
        assertThat(world.settle().converged()).isTrue();
    }

    @Test
    void storesTheAppliedTargetBeforeItRestoresLabels() {
        world.granted().until(Decision.CloseJournal.class::isInstance);
        assertThat(world.stateFile().applied().revision()).isEqualTo(world.assignment.revision());
    }

    @Test
    void rollsBackAStepThatKeepsFailingAndRemembersItUntilARetry() {
        world.fails = new HostWrite.Bind(OTHER, "vfio-pci")::equals;
        var report = world.granted().settleOverTime();
        assertBlockedBy(Reason.TRANSITION_FAILED, report);
        assertThat(report.blockers().get(0).message())
                .contains("0000:81:00.0", "Input/output error", WellKnownKeys.RETRY);
        assertThat(world.written).filteredOn(world.fails).hasSize(3);
        assertThat(world.drivers.values()).containsOnly("nvidia");
        assertThat(world.overrides).isEmpty();
        assertThat(report.halfChanged()).isFalse();
        assertClosedWithExactLabels();

        world.annotations.put(WellKnownKeys.RETRY, "1");
        assertThat(world.settle().request())
                .as("the used grant is not good a second time")
                .isNotNull();
    }

    @Test
    void aFailedRollbackIsNotRepeatedButGoingBackToTheOldPolicyIsAllowed() {
        world.fails = HostWrite.Bind.class::isInstance;
        var report = world.granted().settleOverTime();
        assertThat(report.halfChanged()).isTrue();
        assertBlockedBy(Reason.TRANSITION_FAILED, report);
        assertClosedWithExactLabels();
        world.assign(Workload.CONTAINER);
        assertThat(world.settle().request()).isNotNull();
    }

    @Test
    void repeatsAStepAfterOneRebootAndTurnsBackAfterTwo() {
        world.granted().untilBind().restartHost();
        world.untilBind().restartHost();
        world.written.clear();
        assertBlockedBy(Reason.TRANSITION_FAILED, world.settle());
        assertThat(world.written).isEmpty();
        assertClosedWithExactLabels();
    }

    @Test
    void afterARebootReappliesTheAppliedTargetAndNotAnUngrantedOne() {
        world.granted().settle();
        world.release();
        world.assign(Workload.CONTAINER);
        world.restartHost();
        assertThat(world.settle().request()).isNotNull();
        assertThat(world.drivers.values()).containsOnly("vfio-pci");
    }

    @Test
    void stopsAServiceThatARebootStartsInTheMiddleOfATransition() {
        world.granted().untilBind().restartHost();
        world.processes.add(PERSISTENCED);

        var report = world.settle();
        assertThat(report.converged()).isTrue();
        assertThat(report.applied().stopped()).extracting(HostGpuClient::name).containsExactly(PERSISTENCED.unit());
    }

    @Test
    void remembersAServiceThatARollbackCouldNotStartWithItsGpusGone() {
        world.processes.add(PERSISTENCED);
        world.granted().untilBind().restartHost();
        world.untilBind().restartHost();
        world.drivers.clear();

        assertThat(world.settle().applied().stopped())
                .extracting(HostGpuClient::name)
                .containsExactly(PERSISTENCED.unit());
    }

    private void restoreAndRelease() {
        world.granted().settle();
        var usual = world.assignment;
        world.assignment = new Assignment("p", "back", usual.target(), usual.transitionTimeout(), null, true);
        world.taint = "second";
        world.grant = TestApi.grant(world.taint, "p", world.settle().request(), world.now, true);
        world.settle();
        world.assignment = null;
    }

    @Test
    void aPodInAStaleCacheStartsNoTransitionOnARestoredHost() {
        restoreAndRelease();
        world.release();
        world.pods.add(TestPods.pod("validator")
                .kind(PodView.Kind.PER_NODE)
                .use(PodView.Use.NONE)
                .gates(Set.of())
                .operand(TestPods.operandState(OperandKind.VALIDATOR, "old", true, world.now))
                .build());

        assertThat(world.settle().request()).isNull();
        assertThat(world.report.converged()).isTrue();
        assertThat(world.checkpoint).isNull();
    }

    @Test
    void aRestoredHostKeepsItsStateFileWhileAnotherToolMayPutOurPauseBack() {
        restoreAndRelease();
        assertThat(world.decide()).isInstanceOf(Decision.DeleteCheckpoint.class);

        world.labels.put(AgentFixture.LABEL, "paused-for-driver-upgrade");
        assertThat(world.decide()).isInstanceOf(Decision.Report.class);
    }

    @Test
    void aReapplyThatFailedIsTriedAgainInTheNextBoot() {
        world.granted().settle();
        world.restartHost();
        world.fails = new HostWrite.Bind(OTHER, "vfio-pci")::equals;
        assertBlockedBy(Reason.TRANSITION_FAILED, world.settleOverTime());
        world.fails = write -> false;
        assertBlockedBy(Reason.TRANSITION_FAILED, world.settle());
        world.restartHost();
        assertThat(world.settle().converged()).isTrue();
    }

    @Test
    void takesNoGpuFromAPodWithoutAGrantEvenAfterAReboot() {
        world.granted().settle();
        world.restartHost();
        world.pods.add(TestPods.pod("job")
                .uid("u")
                .use(PodView.Use.GPU_POD)
                .gates(Set.of())
                .build());
        world.processes.add(new HostProcess(7, "python", null, "u", Set.of("/dev/nvidia0")));
        assertThat(world.settle().request()).isNotNull();
        assertThat(world.drivers.values()).containsOnly("nvidia");
    }

    @Test
    void stopsFightingAManagerThatKeepsUndoingItsWork() {
        world.granted().settle();
        for (int round = 0; round < 5; round++) {
            world.drivers.put(GPU, "nvidia");
            world.settle();
        }
        assertBlockedBy(Reason.CONFLICTING_MANAGER, world.report);
        world.now = world.now.plus(Duration.ofMinutes(11));
        assertThat(world.settle().converged()).isTrue();
    }

    @Test
    void pausesADraPluginOnlyAfterThePodsThatNeedItHaveGone() {
        world.granted().labels.put(DeployLabels.DRA_PLUGIN, "true");
        world.pods.add(TestPods.pod("dcgm")
                .uid("u")
                .use(PodView.Use.CLAIMS)
                .gates(Set.of(LABEL))
                .unevictable()
                .build());
        world.settle();
        assertThat(world.labels).containsEntry(LABEL, LabelPause.PAUSED).containsEntry(DeployLabels.DRA_PLUGIN, "true");
        world.pods.clear();
        world.until(Decision.Write.class::isInstance);
        assertThat(world.labels).containsEntry(DeployLabels.DRA_PLUGIN, LabelPause.PAUSED);
        world.settle();
        assertThat(world.labels).containsEntry(DeployLabels.DRA_PLUGIN, "true");
    }

    @Test
    void haltsWhileAnAdminHasALabelEnabledAgain() {
        world.granted().untilBind().labels.put(LABEL, "true");
        assertBlockedBy(Reason.LABEL_REENABLED, ((Decision.Report) world.decide()).report());
        world.labels.put(LABEL, "false");
        assertThat(world.settle().converged()).isTrue();
        assertThat(world.labels).containsEntry(LABEL, "false");
    }

    @Test
    void restoresAPauseThatAnotherToolHandsBackAfterTheJournalHasClosed() {
        world.granted()
                .until(Decision.CloseJournal.class::isInstance)
                .labels
                .put(LABEL, LabelPause.PAUSED + "_paused-for-driver-upgrade");
        world.settle();
        world.labels.put(LABEL, LabelPause.PAUSED);
        world.settle();
        assertClosedWithExactLabels();
    }

    @Test
    void carriesOnFromTheStateFileWhenTheNodeIsCreatedAgain() {
        world.granted().untilBind().annotations.clear();
        world.labels.put(LABEL, "from-the-kubelet");
        world.release();
        assertThat(world.settle().converged()).isTrue();
        assertThat(world.drivers.values()).containsOnly("vfio-pci");
        assertThat(world.labels).containsEntry(LABEL, "from-the-kubelet");
    }

    @Test
    void doesNotActOnAJournalThatTheOperatorClosedWhileItWasAway() {
        world.granted()
                .pods
                .add(TestPods.pod("exporter")
                        .uid("u")
                        .use(PodView.Use.NONE)
                        .gates(Set.of(LABEL))
                        .unevictable()
                        .build());
        world.settle();
        assertThat(world.journal().orElseThrow().acting()).isFalse();
        world.annotations.clear();
        world.labels.put(LABEL, "custom");
        world.taint = null;
        world.pods.clear();
        assertThat(world.settle().request()).isNotNull();
        assertThat(world.written).isEmpty();
    }

    @Test
    void keepsTheOtherGpuWorkingWhileOneIsMissing() {
        world.granted().settle();
        world.restartHost();
        world.drivers.remove(GPU);
        assertBlockedBy(Reason.DEVICE_MISSING, world.settle());
        assertThat(world.drivers).containsOnly(entry(OTHER, "vfio-pci"));
        world.annotations.put(WellKnownKeys.RETRY, "1");
        assertThat(world.settle().converged()).isTrue();
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "{", "[]", "{\"formatVersion\":1}", "{\"formatVersion\":2}"})
    void onlyReportsAJournalOrStateFileThatItCannotRead(String stored) {
        world.granted().annotations.put(WellKnownKeys.JOURNAL, stored);
        assertBlockedBy(Reason.JOURNAL_UNREADABLE, ((Decision.Report) world.decide()).report());
        world.annotations.clear();
        world.checkpoint = stored;
        assertBlockedBy(Reason.JOURNAL_UNREADABLE, ((Decision.Report) world.decide()).report());
    }
}
