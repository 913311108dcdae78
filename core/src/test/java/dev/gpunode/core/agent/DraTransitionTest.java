package dev.gpunode.core.agent;

import static dev.gpunode.core.agent.HostFixture.GPU;
import static dev.gpunode.core.agent.HostFixture.OTHER;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.api.node.PastTransition.Outcome;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.TestPods;
import dev.gpunode.core.cluster.DraPool;
import dev.gpunode.core.cluster.EvictionCost;
import dev.gpunode.core.cluster.OperandPod;
import dev.gpunode.core.cluster.Phase;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.GpuModels;
import dev.gpunode.core.host.TestHost;
import dev.gpunode.core.journal.Cause;
import dev.gpunode.core.journal.FailureKind;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.step.HostWrite;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The transitions to DRA, on a DRA node, and back. */
class DraTransitionTest {
    private static final String DRA = "allocation: Dra";
    private static final String NEW_VERSION = DRA + ", draDriver: {version: v0.6.0}";

    private final AgentFixture world = new AgentFixture(Workload.CONTAINER, AgentFixture.PLUGINS, host -> {
        host.runtime = "containerd://2.1.0";
        host.installed = new TestHost().withHostStack().build().installed();
    });
    private final String before = world.assignment.revision();

    /** The result of the container that has a claim. Null keeps its pod from starting. */
    private OperandPod.Check claimResult = new OperandPod.Check(0, "boot boot-1\n" + GPU, false);

    private int unpublished;
    private boolean claimWasChecked;

    /** The kubelet removes the slices of a DRA driver that has stopped. */
    @BeforeEach
    void draCluster() {
        world.slices = operands -> {
            boolean runs = world.markers.containsKey("dra-ready")
                    && operands.stream().anyMatch(pod -> pod.runs(OperandKind.DRA_DRIVER));
            var devices = world.host().gpusOnNvidia().stream()
                    .skip(unpublished)
                    .map(gpu -> new DraPool.Device("gpu-" + gpu.address().bus(), false, "", "", gpu.address(), ""));
            return new DraPool.Published(runs, runs ? devices.toList() : List.of());
        };
        world.kubelet = pod -> {
            if (pod.kind() != OperandKind.CLAIM_CHECK) {
                return pod;
            }
            claimWasChecked = true;
            return new OperandPod(
                    pod.kind(), pod.revision(), false, 3, null, pod.createdAt(), null, claimResult, List.of());
        };
    }

    private static PodView claiming(String name, PciAddress gpu) {
        return TestPods.claiming(name, "gpu-" + gpu.bus()).build();
    }

    private void grant(String settings) {
        world.assign(Workload.CONTAINER, settings);
        world.grantRequest();
    }

    private void moveToDra() {
        grant(DRA);
        assertThat(settleWithOneProvider().converged()).isTrue();
        world.release();
        world.written.clear();
        claimWasChecked = false;
    }

    private List<OperandKind> providers() {
        return world.observed().pods().stream()
                .map(PodView::operand)
                .filter(Objects::nonNull)
                .map(OperandPod::kind)
                .filter(Set.of(OperandKind.DEVICE_PLUGIN, OperandKind.DRA_DRIVER)::contains)
                .toList();
    }

    private AgentReport settleWithOneProvider() {
        world.until(decision -> {
            assertThat(providers()).hasSizeLessThan(2);
            return decision instanceof Decision.Report;
        });
        return world.settle();
    }

    private void assertRolledBack(String cause) {
        assertThat(world.lastTransition().outcome()).isEqualTo(Outcome.ROLLED_BACK);
        assertThat(world.lastTransition().cause()).contains(cause);
        assertThat(world.report.applied().revision()).isEqualTo(before);
        assertThat(world.report.failed()).containsExactly(world.assignment.revision());
        assertThat(world.report.serving()).isTrue();
        assertThat(providers()).containsExactly(OperandKind.DEVICE_PLUGIN);
        assertThat(world.labels).doesNotContainKey(OperandKind.CLAIM_CHECK.revisionLabel());
    }

    @Test
    void aNodeMovesToDraAndBackAndKeepsNoTraceOfIt() {
        var labels = Map.copyOf(world.labels);
        grant(DRA);
        assertThat(world.grant.scope().gpus()).containsExactly(GPU, OTHER);
        assertThat(settleWithOneProvider().converged()).isTrue();
        assertThat(claimWasChecked).isTrue();
        assertThat(providers()).containsExactly(OperandKind.DRA_DRIVER);
        assertThat(world.labels).doesNotContainKey(OperandKind.CLAIM_CHECK.revisionLabel());

        grant(AgentFixture.PLUGINS);
        assertThat(world.grant.scope().gpus()).containsExactly(GPU, OTHER);
        assertThat(settleWithOneProvider().converged()).isTrue();
        assertThat(world.labels).isEqualTo(labels);
        assertThat(world.markers).doesNotContainKey("dra-ready");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void theNewProviderWaitsUntilThePodOfTheOldOneHasGone(boolean toDra) {
        if (!toDra) {
            moveToDra();
        }
        var old = world.observed().pods().stream()
                .filter(pod -> providers().stream().anyMatch(pod::runs))
                .toList();
        grant(toDra ? DRA : AgentFixture.PLUGINS);
        world.until(decision -> world.phase() == Phase.ACTING).pods.addAll(old);
        world.now = world.now.plus(Duration.ofHours(1));
        settleWithOneProvider();
        world.assertBlockedBy(Reason.DRAIN_BLOCKED, old.get(0).name());

        world.pods.clear();
        assertThat(settleWithOneProvider().converged()).isTrue();
    }

    @ParameterizedTest
    @CsvSource({"1, 1 of the 2", "2, 0 of the 2"})
    void aDriverThatPublishesTooFewDevicesIsRolledBack(int missing, String cause) {
        unpublished = missing;
        grant(DRA);
        for (int minute = 0; minute < 25; minute++) {
            settleWithOneProvider();
            world.now = world.now.plusSeconds(61);
        }

        assertRolledBack(cause);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aContainerThatCannotUseItsClaimRollsTheNodeBack(boolean noOtherDeviceIsFree) {
        claimResult = new OperandPod.Check(1, "No devices were found", false);
        grant(DRA);
        world.until(decision -> claimWasChecked);
        world.pods.addAll(noOtherDeviceIsFree ? List.of(TestPods.claiming("any").build()) : List.of());
        world.until(decision -> world.phase() != Phase.RESTORING).pods.clear();
        settleWithOneProvider();

        assertRolledBack("No devices were found");
    }

    @Test
    void aClaimThatIsNeverPreparedRollsTheNodeBack() {
        claimResult = null;
        grant(DRA);
        world.settle();
        world.settleAfter(Duration.ofMinutes(2));
        assertThat(world.phase()).isEqualTo(Phase.RESTORING);

        world.settleAfter(Duration.ofMinutes(2));
        assertRolledBack("did not start in time");
    }

    @Test
    void theCheckGetsItsTimeAfterASlowDriver() {
        unpublished = 2;
        claimResult = null;
        grant(DRA);
        world.settle();
        world.now = world.journal().orElseThrow().progress().deadline();
        unpublished = 0;
        world.settle();
        world.settleAfter(Duration.ofMinutes(2));

        assertThat(world.phase()).isEqualTo(Phase.RESTORING);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void theCheckIsSkippedIfUsersMayHaveEveryDevice(boolean claimsAreRead) {
        moveToDra();
        claimResult = null;
        world.pods.addAll(List.of(
                claiming("a", GPU),
                claimsAreRead ? claiming("b", OTHER) : TestPods.claiming("b").build()));
        grant(NEW_VERSION);

        assertThat(world.settle().converged()).isTrue();
        assertThat(claimWasChecked).isFalse();
    }

    @Test
    void theDraDriverStopsAfterTheOperandsThatHaveClaims() {
        moveToDra();
        world.pods.add(TestPods.claiming("dcgm", "gpu-65")
                .gates(Set.of(AgentFixture.LABEL))
                .build());
        grant(AgentFixture.PLUGINS);
        world.settleOverTime();
        assertThat(providers()).containsExactly(OperandKind.DRA_DRIVER);

        world.pods.clear();
        assertThat(settleWithOneProvider().converged()).isTrue();
    }

    @Test
    void aResetSparesTheClaimOnTheOtherGpu() {
        moveToDra();
        world.pods.add(claiming("bystander", OTHER));
        world.withHealth("health: {action: Repair}").xid(GPU, 48, FaultClass.RESET);
        world.grantRequest();
        assertThat(world.pods.get(0).isInScopeOf(world.grant.scope())).isFalse();

        assertThat(world.settle().converged()).isTrue();
        assertThat(world.written).map(HostWrite::describe).containsExactly("reset GPU " + GPU);
        assertThat(claimWasChecked).isTrue();
    }

    @Test
    void aPodThatGotItsClaimAfterTheDrainKeepsItsGpuAndCanStop() {
        moveToDra();
        world.withHealth("health: {action: Repair}").xid(GPU, 48, FaultClass.RESET);
        world.grantRequest().pods.add(claiming("late", GPU));
        world.settleOverTime();

        assertThat(world.written).isEmpty();
        world.assertBlockedBy(Reason.DEVICE_IN_USE, "ns/late");
        assertThat(providers()).containsExactly(OperandKind.DRA_DRIVER);
    }

    @Test
    void aPodThatOnlyWaitsForTheDraDriverHoldsBackNoResetOnceItsGracePeriodIsOver() {
        moveToDra();
        unpublished = 2;
        var stopping = stopping("stopping", GPU, 10);
        world.pods.add(stopping);
        world.withHealth("health: {action: Repair}").xid(GPU, 48, FaultClass.RESET);
        assertThat(stopping.isInScopeOf(world.settle().request())).isTrue();

        assertThat(stopping.isInScopeOf(
                        world.settleAfter(Duration.ofSeconds(10)).request()))
                .isFalse();
        world.grantRequest().settle();
        assertThat(world.written).map(HostWrite::describe).containsExactly("reset GPU " + GPU);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void leavingDraOrChangingItsDriverWaitsUntilTheOldSlicesHaveGone(boolean leaves) {
        moveToDra();
        var kubelet = world.slices;
        freezeSlices();
        grant(leaves ? AgentFixture.PLUGINS : NEW_VERSION);
        world.settleOverTime();
        assertThat(world.phase()).isEqualTo(leaves ? Phase.RESTORING : Phase.ACTING);

        world.slices = kubelet;
        assertThat(world.settle().converged()).isTrue();
    }

    private void freezeSlices() {
        var published = world.observed().node().dra();
        assertThat(published.devices()).isNotEmpty();
        world.slices = operands -> published;
    }

    /** Leaves the host with a DRA driver whose claims give no GPU, and the device plugin's revision as the applied one. */
    private void failTheCheckAndItsRollback() {
        claimResult = new OperandPod.Check(1, "No devices were found", false);
        grant(DRA);
        world.until(decision -> world.phase() == Phase.RESTORING).pods.add(claiming("tolerant", GPU));
        freezeSlices();
        world.settle();
        world.settleAfterDeadline();
        assertThat(world.lastTransition().outcome()).isEqualTo(Outcome.ROLLBACK_FAILED);
        assertThat(providers()).containsExactly(OperandKind.DRA_DRIVER);
        world.release();
        world.settle();
    }

    @Test
    void aHostThatAFailedRollbackLeftOnDraConvergesOnlyByPassingTheCheck() {
        failTheCheckAndItsRollback();
        world.assertBlockedBy(Reason.TRANSITION_FAILED, "No devices were found");

        world.annotations.put(WellKnownKeys.RETRY, "1");
        claimResult = new OperandPod.Check(0, "boot boot-1\n" + OTHER, false);
        claimWasChecked = false;
        assertThat(world.settle().converged()).isFalse();
        assertThat(world.grantRequest().settle().converged()).isTrue();
        assertThat(claimWasChecked).isTrue();
    }

    @Test
    void theDraDriverOfAFailedRollbackIsRemovedUnderATaintThatOutlastsItsSlices() {
        failTheCheckAndItsRollback();
        world.pods.clear();
        world.now = world.now.plus(Duration.ofMinutes(3));
        world.grantRequest().settleOverTime();
        assertThat(providers()).doesNotContain(OperandKind.DRA_DRIVER);
        assertThat(world.journal()).isPresent();

        world.slices = operands -> new DraPool.Published(false, List.of());
        assertThat(world.settle().serving()).isTrue();
        assertThat(providers()).containsExactly(OperandKind.DEVICE_PLUGIN);
    }

    @Test
    void aRollbackThatFailsAfterTheDraDriverHasGoneWaitsForItsSlicesToo() {
        claimResult = new OperandPod.Check(1, "No devices were found", false);
        grant(DRA + ", gpus: [{match: {indexes: [1]}, workload: Passthrough}]");
        world.until(decision -> world.phase() == Phase.RESTORING);
        freezeSlices();
        world.until(decision -> !world.labels.containsKey(OperandKind.DRA_DRIVER.revisionLabel()));
        world.pods.add(claiming("late", GPU));
        world.grant = null;
        world.settle();
        assertThat(world.phase()).isEqualTo(Phase.ROLLING_BACK);

        world.slices = operands -> new DraPool.Published(false, List.of());
        world.settle();
        assertThat(world.lastTransition().outcome()).isEqualTo(Outcome.ROLLBACK_FAILED);
    }

    private PodView stopping(String name, PciAddress gpu, int secondsLeft) {
        return TestPods.claiming(name, "gpu-" + gpu.bus())
                .terminating()
                .eviction(new EvictionCost(Set.of(), null, false, world.now.plusSeconds(secondsLeft)))
                .build();
    }

    @Test
    void theCheckWaitsForTheDevicesOfPodsThatHaveStopped() {
        moveToDra();
        world.pods.addAll(List.of(stopping("a", GPU, 0), stopping("b", OTHER, 0)));
        grant(NEW_VERSION);
        world.settle();
        assertThat(world.phase()).isEqualTo(Phase.RESTORING);

        world.pods.clear();
        assertThat(world.settle().converged()).isTrue();
        assertThat(claimWasChecked).isTrue();
    }

    @Test
    void theDevicePluginWaitsForAClaimEvenAfterTheLastStep() {
        moveToDra();
        grant(AgentFixture.PLUGINS);
        world.until(decision ->
                decision instanceof Decision.Patch patch && patch.purpose().startsWith("end the pause"));
        world.pods.add(claiming("tolerant", GPU));
        world.settleOverTime();

        world.assertBlockedBy(Reason.DEVICE_IN_USE, "ns/tolerant");
        assertThat(providers()).isEmpty();
    }

    @Test
    void aNodeThatLeavesDraSaysWhyItCannotBringBackTheDriverThatAStoppedPodNeeds() {
        moveToDra();
        var cause = Cause.of(FailureKind.LABEL_REENABLED, "A label was enabled.");
        var failure =
                new Failure(world.assignment.revision(), null, cause, null, Failure.HostState.UNCHANGED, null, null);
        world.save(world.stateFile().plusFailure(failure));
        world.labels.remove(OperandKind.DRA_DRIVER.revisionLabel());
        world.pods.add(stopping("stopped", GPU, 0));
        world.assign(Workload.CONTAINER, AgentFixture.PLUGINS);

        assertThat(world.settle().request()).isNull();
        world.assertBlockedBy(Reason.TRANSITION_FAILED, "A label was enabled.");
        assertThat(world.report.blockers().get(1).message()).contains("ns/stopped");

        world.annotations.put(WellKnownKeys.RETRY, "1");
        world.settle();
        assertThat(providers()).containsExactly(OperandKind.DRA_DRIVER);
    }

    @Test
    void aDriverThatHasMissedADeviceIsRestartedBesideRunningClaims() {
        moveToDra();
        world.pods.add(claiming("job", OTHER));
        grant(NEW_VERSION);
        unpublished = 1;
        world.settle();
        world.now = world.now.plusSeconds(61);
        world.until(decision -> providers().isEmpty());
        unpublished = 0;

        assertThat(world.settle().converged()).isTrue();
    }

    @Test
    void aFaultDoesNotKeepTheDraDriverFromReturningAfterABoot() {
        moveToDra();
        world.xid(GPU, 54, FaultClass.SERVICE);
        world.settle();
        world.labels.remove(OperandKind.DRA_DRIVER.revisionLabel());
        world.boot();

        assertThat(world.settle().serving()).isTrue();
        assertThat(world.report.health().pluginRestarted()).isNull();
    }

    @Test
    void theReportKeepsTheNamesOfTheDevicesWhileTheSlicesAreGone() {
        moveToDra();
        var publisher = new InventoryPublisher(GpuModels.NONE, Optional::empty);
        publisher.attach(world.decide(), world.observed()).accept(world);
        unpublished = 2;
        publisher.attach(world.decide(), world.observed()).accept(world);

        assertThat(world.report.gpus())
                .extracting(GpuInfo::draDevices)
                .containsExactly(List.of("gpu-65"), List.of("gpu-129"));
    }
}
