package dev.gpunode.lab.sweep;

import static dev.gpunode.lab.sweep.Timeline.MINUTE;
import static dev.gpunode.lab.sweep.Timeline.SECOND;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.node.RepairAttempt;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.health.HealthReading.ResetReceipt;
import dev.gpunode.lab.simulator.host.Cure;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Faults and repairs on one node. Most of these histories have gone wrong in other systems that repair GPUs. */
class GpuFaultsTest {
    @ParameterizedTest
    @ValueSource(ints = {13, 31, 43, 45})
    void anApplicationsErrorFlagsNoNode(int code) {
        var fleet = ScriptedFleet.oneNode(HealthPolicy.REBOOTS);
        fleet.xid(fleet.node, 0, code, Cure.NOT_NEEDED);

        fleet.requireRest(Reason.CONVERGED);
        assertThat(fleet.health(fleet.node).notices()).extracting(Fault::code).containsExactly(String.valueOf(code));
        assertThat(fleet.trace).noneMatch(line -> line.contains("taints=") || line.contains("GpuHealthy="));
    }

    @Test
    void aResetEvictsOnlyThePodOnItsGpu() {
        var fleet = ScriptedFleet.oneNode(HealthPolicy.REBOOTS);
        var devices = fleet.node.kubelet.devices.given();
        var other = devices.keySet().stream()
                .filter(pod -> fleet.node.gpus.get(1).serves(devices.get(pod)))
                .toList();
        assertThat(other).hasSize(1);
        fleet.xid(fleet.node, 0, 48, Cure.RESET);

        fleet.requireRest(Reason.CONVERGED);
        assertThat(fleet.node.host.summary().resets().values()).containsExactly(1, 0);
        assertThat(fleet.evictions()).hasSize(1);
        assertThat(devices).containsKey(other.get(0));
    }

    @Test
    void aRestartReplaysNoOldEvent() {
        var fleet = ScriptedFleet.oneNode(HealthPolicy.REBOOTS);
        fleet.xid(fleet.node, 0, 119, Cure.RESET);
        fleet.requireRest(Reason.CONVERGED);

        fleet.trace.clear();
        fleet.node.kubelet.kill(Kubelet.AGENT, 0);
        fleet.world.operator.kill(SECOND);

        fleet.requireRest(Reason.CONVERGED);
        assertThat(fleet.node.host.kernelLog()).contains("119");
        assertThat(fleet.trace)
                .anyMatch(line -> line.endsWith("agent gpu-0 starts"))
                .noneMatch(line -> line.contains("agent gpu-0 report"));
        assertThat(List.of(fleet.node.resets, fleet.node.reboots)).containsExactly(1, 0);
    }

    @Test
    void aFaultThatKeepsComingBackEndsInServiceForGood() {
        var fleet = ScriptedFleet.oneNode(HealthPolicy.REBOOTS);
        for (var reason : List.of(Reason.CONVERGED, Reason.CONVERGED, Reason.NEEDS_SERVICE)) {
            fleet.xid(fleet.node, 0, 62, Cure.RESET);
            fleet.requireRest(reason);
        }

        fleet.world.time.pass(72 * 60 * MINUTE);
        fleet.requireRest(Reason.NEEDS_SERVICE);
        assertThat(List.of(fleet.node.resets, fleet.node.reboots)).containsExactly(2, 0);
    }

    @Test
    void aGpuThatNothingCuresGetsOneResetAndOneReboot() {
        var fleet = ScriptedFleet.oneNode(HealthPolicy.REBOOTS);
        fleet.xid(fleet.node, 0, 119, Cure.SERVICE);

        fleet.requireRest(Reason.NEEDS_SERVICE);
        assertThat(List.of(fleet.node.resets, fleet.node.reboots)).containsExactly(1, 1);
        assertThat(fleet.node.object().isQuarantined()).isTrue();
    }

    @Test
    void aFaultOnAnotherGpuDuringARepairIsRepairedNext() {
        var fleet = ScriptedFleet.oneNode(HealthPolicy.REBOOTS);
        fleet.after("RESET acting", () -> fleet.xid(fleet.node, 1, 95, Cure.RESET));
        fleet.xid(fleet.node, 0, 48, Cure.RESET);

        fleet.requireRest(Reason.CONVERGED);
        assertThat(fleet.node.host.summary().resets().values()).containsExactly(1, 1);
    }

    @Test
    void aFaultThatNeedsServiceIsNotTakenForTheRepairsOwnError() {
        var fleet = ScriptedFleet.oneNode(HealthPolicy.REBOOTS);
        fleet.after("RESET acting", () -> fleet.xid(fleet.node, 0, 54, Cure.SERVICE));
        fleet.xid(fleet.node, 0, 48, Cure.RESET);

        fleet.requireRest(Reason.NEEDS_SERVICE);
        assertThat(fleet.health(fleet.node).faults()).extracting(Fault::code).contains("54");
        assertThat(fleet.node.reboots).isZero();
    }

    @ParameterizedTest
    @ValueSource(ints = {48, 151})
    void aRepairThatTheHostRefusedIsTriedAgain(int code) {
        boolean resets = code == 48;
        var fleet = ScriptedFleet.oneNode(resets ? HealthPolicy.RESETS : HealthPolicy.REBOOTS);
        fleet.node.writesFail = true;
        fleet.xid(fleet.node, 0, code, resets ? Cure.RESET : Cure.REBOOT);
        fleet.world.time.pass(7 * MINUTE);
        fleet.node.writesFail = false;

        fleet.requireRest(Reason.CONVERGED);
        assertThat(fleet.health(fleet.node).repairs())
                .extracting(RepairAttempt::state)
                .containsExactly(RepairAttempt.State.FAILED, RepairAttempt.State.SUCCEEDED);
        assertThat(fleet.node.resets + fleet.node.reboots).isOne();
    }

    @Test
    void theErrorsOfADriverUpgradeAreNoFaults() {
        var fleet = new ScriptedFleet(
                Fleet.BARE, 1, Target.OLD_DRIVER, RolloutSettings.ONE_BY_ONE, HealthPolicy.REBOOTS.withSoak());
        fleet.after("write driver-ready", () -> fleet.node.host.xid(Fleet.GPUS.get(0), 119, Cure.NOT_NEEDED));
        fleet.world.apply(Target.NEW_DRIVER, RolloutSettings.ONE_BY_ONE);

        fleet.requireRest(Reason.CONVERGED);
        assertThat(fleet.health(fleet.node).notices()).extracting(Fault::code).containsExactly("119");
        assertThat(fleet.health(fleet.node).repairs()).isEmpty();
    }

    @Test
    void theConditionClearsAfterAnAdminsOwnReboot() {
        var fleet = ScriptedFleet.oneNode(HealthPolicy.QUARANTINE);
        fleet.xid(fleet.node, 0, 79, Cure.REBOOT);
        fleet.requireRest(Reason.DEVICE_MISSING);
        assertThat(fleet.node.object().gpuHealthy().isTrue()).isFalse();

        fleet.node.reboot(MINUTE);

        fleet.requireRest(Reason.CONVERGED);
        assertThat(fleet.node.object().gpuHealthy().isTrue()).isTrue();
        assertThat(fleet.evictions()).isEmpty();
    }

    @Test
    void aGpuIsOfferedAgainOnceItsFaultIsCleared() {
        var fleet = ScriptedFleet.oneNode(HealthPolicy.UNSET);
        fleet.xid(fleet.node, 0, 54, Cure.SERVICE);
        fleet.requireRest(Reason.GPU_UNHEALTHY);
        assertThat(fleet.node.object().gpuResources()).containsEntry("nvidia.com/gpu", 1L);
        assertThat(fleet.node.object().taints()).isEmpty();

        fleet.node.host.service(Fleet.GPUS.get(0));
        fleet.node.clearFaults();

        fleet.requireRest(Reason.CONVERGED);
        assertThat(fleet.evictions()).isEmpty();
    }

    @Test
    void aChangeThatRestartsThePluginQuarantinesAFaultyNodeEvenUnderReport() {
        var fleet = ScriptedFleet.oneNode(HealthPolicy.UNSET);
        fleet.xid(fleet.node, 0, 48, Cure.RESET);
        fleet.requireRest(Reason.GPU_UNHEALTHY);

        fleet.world.apply(Target.HOST_MONITORED, RolloutSettings.ONE_BY_ONE);

        fleet.requireRest(Reason.GPU_UNHEALTHY);
        assertThat(fleet.node.object().gpuResources()).containsEntry("nvidia.com/gpu", 2L);
        assertThat(fleet.node.object().isQuarantined()).isTrue();
    }

    @Test
    void aRemappedRowCausesNoRepair() {
        var fleet = new ScriptedFleet(
                Fleet.H100, 1, Target.HOST_CONTAINERS, RolloutSettings.ONE_BY_ONE, HealthPolicy.REBOOTS);
        fleet.xid(fleet.node, 0, 63, Cure.NOT_NEEDED);
        fleet.world.settle();

        assertThat(fleet.node.object().gpuHealthy().isTrue()).isTrue();
        assertThat(fleet.health(fleet.node).notices()).extracting(Fault::code).containsExactly("63");
        assertThat(fleet.health(fleet.node).repairs()).isEmpty();
    }

    @Test
    void aRowThatCannotBeRemappedNeedsServiceAndNoReboot() {
        var fleet = new ScriptedFleet(
                Fleet.H100, 1, Target.HOST_CONTAINERS, RolloutSettings.ONE_BY_ONE, HealthPolicy.REBOOTS);
        fleet.xid(fleet.node, 0, 64, Cure.SERVICE);

        fleet.requireRest(Reason.NEEDS_SERVICE);
        assertThat(fleet.health(fleet.node).faults()).extracting(Fault::code).contains("RowRemapFailed");
        assertThat(fleet.evictions()).isEmpty();
    }

    @Test
    void anUnplannedRebootBetweenTwoMigModesDoesNotCountAsTheRebootThatTheSecondNeeds() {
        var fleet = new ScriptedFleet(
                Fleet.A100_WITHOUT_RESET, 1, Target.HOST_CONTAINERS, RolloutSettings.ONE_BY_ONE, HealthPolicy.REBOOTS);
        fleet.after("set the MIG mode to enabled", () -> fleet.node.reboot(Timeline.MINUTE));

        fleet.world.apply(Target.MIG_WITH_RESET, RolloutSettings.ONE_BY_ONE);
        fleet.requireRest(Reason.CONVERGED);

        assertThat(fleet.node.reboots).isOne();
    }

    @Test
    void aGpuThatIsServicedAndClearedAtOnceIsNotResetAgain() {
        var fleet = ScriptedFleet.oneNode(HealthPolicy.RESETS);
        fleet.xid(fleet.node, 0, 119, Cure.SERVICE);
        fleet.requireRest(Reason.NEEDS_SERVICE);
        fleet.node.agent.wake(10);
        fleet.world.time.pass(Timeline.SECOND);
        int resets = fleet.node.resets;

        fleet.node.host.service(Fleet.GPUS.get(0));
        fleet.node.clearFaults();

        fleet.requireRest(Reason.CONVERGED);
        assertThat(fleet.node.resets).isEqualTo(resets);
    }

    @Test
    void aRestoredHostKeepsNoReceiptOfAReset() {
        var fleet = ScriptedFleet.oneNode(HealthPolicy.RESETS);
        fleet.world.restores = true;
        fleet.world.apply(Target.HOST_CONTAINERS, RolloutSettings.ONE_BY_ONE);
        fleet.xid(fleet.node, 0, 48, Cure.RESET);
        fleet.requireRest(Reason.CONVERGED);
        assertThat(fleet.node.host.files()).containsKey(ResetReceipt.PATH);

        fleet.world.leave();
        fleet.world.settle();

        assertThat(fleet.node.host.files()).doesNotContainKey(ResetReceipt.PATH);
    }

    @Test
    void aRequestForARepairDoesNotResetTheCountOfEvictionsForAChange() {
        var fleet = ScriptedFleet.oneNode(HealthPolicy.RESETS);
        fleet.node.lodgers.add(new ProtectedPod(fleet.world, fleet.node, ProtectedPod.TOLERANT));
        fleet.world.apply(Target.PASSTHROUGH, RolloutSettings.ONE_BY_ONE);
        fleet.requireRest(Reason.DRAIN_BLOCKED);
        fleet.node.edit(NodeChange.NONE.annotate(WellKnownKeys.HOLD, "true"));

        fleet.xid(fleet.node, 0, 48, Cure.RESET);
        fleet.world.settle();

        assertThat(fleet.report().request().purpose()).isEqualTo(Purpose.RESET);
        assertThat(fleet.node.object().annotations()).containsKey(WellKnownKeys.EVICTIONS);
    }
}
