package dev.gpunode.core.agent;

import static dev.gpunode.core.agent.HostFixture.GPU;
import static dev.gpunode.core.agent.HostFixture.OTHER;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.node.PastTransition.Outcome;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.node.RepairAttempt;
import dev.gpunode.api.node.RepairAttempt.State;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.TestPods;
import dev.gpunode.core.cluster.OperandPod;
import dev.gpunode.core.cluster.Phase;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.journal.Journal;
import java.time.Duration;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RebootTest {
    private static final String ALLOWED = "rollout: {reboots: Allowed}";

    private final AgentFixture world = new AgentFixture(AgentFixture.PLUGINS);

    private void grantRequestedReboot() {
        world.requestReboot();
        world.grantRequest();
    }

    private AgentReport comeBack() {
        world.boot();
        world.settle();
        world.release();
        return world.settle();
    }

    /** Leaves the change to passthrough with a write that does not return. */
    private void hangInTransition() {
        world.granted().untilBind();
        world.inFlight = new Writes.InFlight("bind " + GPU, world.now);
        world.settleAfterDeadline();
        world.assertBlockedBy(Reason.REBOOT_REQUIRED);
    }

    /** Grants every request for three days. */
    private int grantsWhileRebootsAreRefused() {
        world.rebootError = "Access denied";
        int grants = 0;
        for (int hour = 0; hour < 72; hour++) {
            if (world.settleAfter(Duration.ofHours(1)).request() != null) {
                grants++;
                world.grantRequest().settle();
                world.settleAfterDeadline();
                world.release();
            }
        }
        return grants;
    }

    private void clearGrantForTheWholeNode() {
        world.grant = world.grant.asCleared(world.report.request(), world.now);
    }

    @Test
    void aRequestNeedsAGrantEvenIfThePolicyAllowsNoReboot() {
        world.requestReboot();
        var request = world.settleOverTime().request();

        assertThat(request.purpose()).isEqualTo(Purpose.REBOOT_ON_REQUEST);
        assertThat(request.gpus()).containsExactly(GPU, OTHER);
        assertThat(world.rebootRequests).isZero();
    }

    @Test
    void theBootIdIsStoredOnTheNodeAndOnTheHostFirst() {
        grantRequestedReboot();
        world.until(Decision.Reboot.class::isInstance);

        assertThat(world.stateFile().journal())
                .isEqualTo(world.journal().orElseThrow())
                .extracting(Journal::rebootFrom, Journal::acting)
                .containsExactly(world.bootId, true);
    }

    @Test
    void aRequestThatIsStillOnTheNodeCausesNoSecondReboot() {
        grantRequestedReboot();
        world.settle();
        var report = comeBack();

        assertThat(world.settleAfter(Duration.ofDays(2)).request()).isNull();
        assertThat(world.rebootRequests).isOne();
        assertThat(report.converged()).isTrue();
        assertThat(report.health().repairs()).extracting(RepairAttempt::state).containsExactly(State.SUCCEEDED);
    }

    @Test
    void aNewAgentAsksAgainOnlyInTheSameBoot() {
        grantRequestedReboot();
        world.settle();
        world.restartAgent();
        world.settle();
        assertThat(world.rebootRequests).isEqualTo(2);

        world.boot();
        world.until(decision -> {
            world.restartAgent();
            return decision instanceof Decision.Report;
        });
        assertThat(world.rebootRequests).isEqualTo(2);
        assertThat(world.lastTransition().outcome()).isEqualTo(Outcome.SUCCEEDED);
    }

    @Test
    void theBindingsAreRestoredUnderTheSameGrant() {
        world.granted().settle();
        grantRequestedReboot();
        world.settle();
        world.boot();
        world.until(Decision.CloseJournal.class::isInstance);

        assertThat(world.drivers.values()).containsOnly("vfio-pci");
        assertThat(world.lastTransition().purpose()).isEqualTo(Purpose.REBOOT_ON_REQUEST);
    }

    @Test
    void aRebootBySomeoneElseBeforeTheAgentBeganIsEnough() {
        grantRequestedReboot();
        world.until(decision -> world.phase() == Phase.PAUSING);

        assertThat(comeBack().converged()).isTrue();
        assertThat(world.rebootRequests).isZero();
    }

    @Test
    void aPodThatHasStartedSinceTheDrainEndsTheAttempt() {
        grantRequestedReboot();
        world.pods.add(TestPods.pod("late").use(PodView.Use.NONE).build());
        world.settleOverTime();

        assertThat(world.rebootRequests).isZero();
        assertThat(world.lastTransition().outcome()).isEqualTo(Outcome.ABANDONED);
        assertThat(world.lastTransition().cause()).contains("ns/late");
        assertThat(world.report.request().purpose()).isEqualTo(Purpose.REBOOT_ON_REQUEST);
    }

    @Test
    void daemonsAndSystemPodsThatHaveReturnedAreNotInTheWay() {
        grantRequestedReboot();
        world.pods.add(TestPods.pod("daemon")
                .use(PodView.Use.NONE)
                .kind(PodView.Kind.PER_NODE)
                .build());
        world.pods.add(TestPods.systemPod("dns"));
        world.settle();

        assertThat(world.rebootRequests).isOne();
    }

    @Test
    void aNodeThatHasLostItsTaintIsNotRebooted() {
        grantRequestedReboot();
        world.until(Decision.Reboot.class::isInstance).taint = null;
        world.settleOverTime();

        assertThat(world.rebootRequests).isZero();
        world.assertBlockedBy(Reason.TRANSITIONING, "tainted");
    }

    @Test
    void aRefusedRebootIsRetriedWithinItsTransition() {
        world.rebootError = "Access denied";
        grantRequestedReboot();
        world.settle();
        world.assertBlockedBy(Reason.REBOOT_REQUIRED, "Access denied");

        world.settleAfter(Duration.ofSeconds(31));
        assertThat(world.rebootRequests).isEqualTo(2);
    }

    @Test
    void aRefusedRepairGetsAsManyGrantsAsThePolicyAllowsRepairs() {
        world.withHealth("health: {action: Repair, maxRepairs: 2}, " + ALLOWED).xid(GPU, 79, FaultClass.REBOOT);

        assertThat(grantsWhileRebootsAreRefused()).isEqualTo(2);
        assertThat(world.report.health().needsService()).contains("maxRepairs");
    }

    @Test
    void aRefusedRequestGetsThreeGrantsAndThenNeedsANewRequest() {
        world.requestReboot();
        assertThat(grantsWhileRebootsAreRefused()).isEqualTo(3);
        assertThat(world.report.serving()).isTrue();
        world.assertBlockedBy(Reason.REBOOT_REQUIRED, "Access denied", "kubectl gpunode reboot n");

        world.requestReboot();
        assertThat(world.settle().request()).isNotNull();
    }

    @Test
    void aRefusedRebootHoldsBackNoReset() {
        world.withHealth("health: {action: Repair}").requestReboot();
        grantsWhileRebootsAreRefused();
        world.xid(GPU, 48, FaultClass.RESET);

        assertThat(world.settle().request())
                .isNotNull()
                .extracting(DisruptionRequest::purpose)
                .isEqualTo(Purpose.RESET);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anAcceptedRebootThatDoesNotComeKeepsTheJournalOpen(boolean podStarts) {
        grantRequestedReboot();
        world.settle();
        if (podStarts) {
            world.pods.add(TestPods.job("late"));
        }
        world.settleAfter(Duration.ofDays(1));

        assertThat(world.phase()).isEqualTo(Phase.ACTING);
        world.assertBlockedBy(podStarts ? Reason.DRAIN_BLOCKED : Reason.REBOOT_REQUIRED);
    }

    @Test
    void aGpuThatFellOffTheBusIsRepairedByOneReboot() {
        world.withHealth("health: {action: Repair}, " + ALLOWED).offTheBus.add(GPU);
        world.xid(GPU, 79, FaultClass.REBOOT);
        world.grantRequest().settle();
        world.offTheBus.clear();
        var report = comeBack();

        assertThat(world.rebootRequests).isOne();
        assertThat(report.converged()).isTrue();
        assertThat(report.health().hasFaults()).isFalse();
    }

    @Test
    void aGpuThatIsStillMissingAfterTheRebootNeedsService() {
        world.withHealth("health: {action: Repair, maxRepairs: 10}, " + ALLOWED)
                .offTheBus
                .add(GPU);
        world.grantRequest().settle();
        world.drivers.remove(GPU);
        comeBack();

        assertThat(world.settleAfter(Duration.ofDays(2)).request()).isNull();
        assertThat(world.report.health().needsService()).contains(GPU.toString(), "not repaired by a reboot");
        assertThat(world.journal()).isEmpty();
    }

    @Test
    void aChangeThatNeedsARebootGetsOneOnlyIfThePolicyAllowsIt() {
        world.installed = HostSoftware.NEWER_LIBRARIES;
        assertThat(world.settle().request()).isNull();
        world.assertBlockedBy(Reason.DRIVER_VERSION_MISMATCH);

        world.withHealth(ALLOWED).grantRequest().settle();
        world.installed = HostSoftware.DRIVER_AND_TOOLKIT;
        assertThat(comeBack().converged()).isTrue();
        assertThat(world.lastTransition().purpose()).isEqualTo(Purpose.REBOOT_FOR_CHANGE);
    }

    @Test
    void aBlockerThatOutlastsARebootCausesNoSecondReboot() {
        world.withHealth(ALLOWED).installed = HostSoftware.NEWER_LIBRARIES;
        world.grantRequest().settle();
        world.check = gpus -> new OperandPod.Check(1, "Driver/library version mismatch", false);
        assertThat(comeBack().request()).isNull();

        assertThat(world.settleAfter(Duration.ofDays(2)).request()).isNull();
        world.assertBlockedBy(Reason.DRIVER_VERSION_MISMATCH);
    }

    @Test
    void aHostThatHasNeverReachedATargetIsSetUpAfterItsReboot() {
        var fresh = new AgentFixture(
                Workload.CONTAINER, AgentFixture.PLUGINS, host -> host.installed = HostSoftware.NEWER_LIBRARIES);
        fresh.withHealth(ALLOWED).grantRequest().settle();
        fresh.installed = HostSoftware.DRIVER_AND_TOOLKIT;
        fresh.boot();
        fresh.settle();
        assertThat(fresh.report.applied()).isNull();

        assertThat(fresh.grantRequest().settle().converged()).isTrue();
        assertThat(fresh.rebootRequests).isOne();
    }

    @Test
    void aWriteOfAnEarlierAgentCausesARebootOnlyWhenItIsOverdue() {
        world.withHealth(ALLOWED).inFlight = new Writes.InFlight("unbind " + GPU, world.now);
        assertThat(world.settle().request()).isNull();

        world.now = world.now.plus(Duration.ofMinutes(21));
        world.grantRequest().settle();
        assertThat(world.rebootRequests).isOne();
    }

    @Test
    void aStuckTransitionAsksForNoRebootByDefault() {
        hangInTransition();

        assertThat(world.report.request()).isNull();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aStuckTransitionRebootsAfterTheWholeNodeIsDrainedAndThenContinues(boolean requested) {
        if (!requested) {
            world.withHealth(ALLOWED);
        }
        hangInTransition();
        if (requested) {
            world.requestReboot();
        }
        assertThat(world.settleOverTime().request().purpose())
                .isEqualTo(requested ? Purpose.REBOOT_ON_REQUEST : Purpose.REBOOT_FOR_CHANGE);
        assertThat(world.rebootRequests).as("under the grant for the GPUs").isZero();

        clearGrantForTheWholeNode();
        world.settle();
        assertThat(comeBack().converged()).isTrue();
        assertThat(world.rebootRequests).isOne();
        assertThat(world.drivers.values()).containsOnly("vfio-pci");
    }

    @Test
    void aTransitionGetsOneRebootAtMost() {
        world.withHealth(ALLOWED);
        hangInTransition();
        clearGrantForTheWholeNode();
        world.settle();
        world.boot();
        world.untilBind().inFlight = new Writes.InFlight("bind " + GPU, world.now);

        assertThat(world.settleAfterDeadline().request()).isNull();
        assertThat(world.rebootRequests).isOne();
        world.assertBlockedBy(Reason.REBOOT_REQUIRED);
    }

    @Test
    void aStuckTransitionRepeatsARefusedRebootTwiceAfterItsDeadline() {
        world.withHealth(ALLOWED).rebootError = "Access denied";
        hangInTransition();
        clearGrantForTheWholeNode();
        world.settle();
        world.now = world.journal().orElseThrow().progress().deadline().minusSeconds(10);
        world.settle();
        int beforeDeadline = world.rebootRequests;

        IntStream.range(0, 120).forEach(minute -> world.settleAfter(Duration.ofSeconds(60)));

        assertThat(world.rebootRequests - beforeDeadline).isEqualTo(2);
        world.assertBlockedBy(Reason.REBOOT_REQUIRED, "Access denied");
    }
}
