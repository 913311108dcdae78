package dev.gpunode.core.health;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.node.Fault.Origin;
import dev.gpunode.api.node.HealthSettings;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.TestTargets;
import dev.gpunode.core.host.DriverContainer;
import dev.gpunode.core.host.Fabric;
import dev.gpunode.core.journal.Maintenance;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class RepairLadderTest extends HealthFixture {
    @BeforeEach
    void allowEverything() {
        policy("health: {action: Repair}, rollout: {reboots: Allowed}");
    }

    private RepairLadder ladder() {
        return new RepairLadder(state, settings, host.build(), reading(), applied);
    }

    private void assertNeedsService(String why) {
        assertThat(ladder().next()).isEmpty();
        assertThat(ladder().whyServiceIsNeeded().orElseThrow()).contains(ADDRESS, why);
    }

    /** Carries out the next repair, after which the GPU logs its Xid again. */
    private void repairInVain() {
        begin(ladder().next().orElseThrow());
        perform();
        xid(GPU, 48, FaultClass.RESET);
        end(null);
    }

    @Test
    void aGpuGetsAResetThenARebootAndThenNothingForGood() {
        policy("health: {action: Repair, maxRepairs: 10}, rollout: {reboots: Allowed}");
        xid(GPU, 48, FaultClass.RESET);
        assertThat(ladder().next()).contains(resetOf(GPU));
        repairInVain();
        assertThat(ladder().next()).contains(rebootFor(GPU));
        repairInVain();
        assertNeedsService("not repaired by a reboot");

        now = now.plus(Duration.ofDays(30));
        update();
        assertNeedsService("not repaired by a reboot");
    }

    @Test
    void withoutRebootsAFailedResetNeedsService() {
        policy("health: {action: Repair}");
        xid(GPU, 48, FaultClass.RESET);
        repairInVain();

        assertNeedsService("spec.rollout.reboots is Never");
    }

    @ParameterizedTest
    @ValueSource(strings = {"Report", "Quarantine"})
    void theOtherHealthActionsNeitherRepairNorAskForService(String action) {
        policy("health: {action: " + action + "}, rollout: {reboots: Allowed}");
        xid(GPU, 48, FaultClass.RESET);
        xid(OTHER, 54, FaultClass.SERVICE);

        assertThat(ladder().next()).isEmpty();
        assertThat(ladder().whyServiceIsNeeded()).isEmpty();
    }

    @Test
    void anOpenBreakerStopsTheRepairWithoutAskingForService() {
        settings = HealthSettings.of(TestTargets.policy("health: {action: Repair}"), true);
        xid(GPU, 48, FaultClass.RESET);

        assertThat(ladder().next()).isEmpty();
        assertThat(ladder().whyServiceIsNeeded()).isEmpty();
    }

    @ParameterizedTest
    @CsvSource({"11, false", "13, true"})
    void repairsThatSeemToWorkAreLimitedWithinADay(int hoursBetween, boolean repaired) {
        for (int i = 0; i < 2; i++) {
            xid(GPU, 48, FaultClass.RESET);
            complete(ladder().next().orElseThrow());
            now = now.plus(Duration.ofHours(hoursBetween));
        }
        xid(GPU, 48, FaultClass.RESET);
        now = now.plus(Duration.ofDays(2));
        update();

        assertThat(ladder().next().isPresent()).isEqualTo(repaired);
        assertThat(ladder().whyServiceIsNeeded()
                        .filter(why -> why.contains("maxRepairs"))
                        .isEmpty())
                .isEqualTo(repaired);
    }

    @Test
    void eachGpuHasItsOwnLimit() {
        policy("health: {action: Repair, maxRepairs: 1}");
        xid(GPU, 48, FaultClass.RESET);
        repairInVain();
        xid(OTHER, 48, FaultClass.RESET);

        assertThat(ladder().next()).contains(resetOf(OTHER));
        assertThat(ladder().whyServiceIsNeeded()).isEmpty();
    }

    @Test
    void gpusAreResetOneAfterAnother() {
        xid(OTHER, 48, FaultClass.RESET);
        xid(GPU, 48, FaultClass.RESET);
        assertThat(ladder().next()).contains(resetOf(GPU));

        complete(resetOf(GPU));
        assertThat(ladder().next()).contains(resetOf(OTHER));
    }

    @Test
    void aGpuIsResetWithItsLinkedPeerUnlessThatIsUnmanaged() {
        linked = true;
        xid(GPU, 48, FaultClass.RESET);
        assertThat(ladder().next()).contains(Maintenance.reset(List.of(GPU), List.of(GPU, OTHER)));

        policy("health: {action: Repair}");
        applied = applied.withCards(applied.cards().subList(0, 1));
        assertNeedsService("cannot be reset");
    }

    @Test
    void oneRebootServesAllGpus() {
        xid(GPU, 48, FaultClass.RESET);
        xid(OTHER, 79, FaultClass.REBOOT);

        assertThat(ladder().next()).contains(rebootFor(GPU, OTHER));
    }

    @Test
    void aFaultThatNeedsServiceCausesNoRepair() {
        xid(GPU, 48, FaultClass.RESET);
        xid(GPU, 54, FaultClass.SERVICE);

        assertNeedsService("neither a reset nor a reboot");
    }

    @Test
    void anUnmanagedGpuIsNotRepaired() {
        applied = target(Workload.UNMANAGED);
        xid(GPU, 79, FaultClass.REBOOT);
        assertNeedsService("no workload from a policy");

        applied = null;
        assertNeedsService("no workload from a policy");
    }

    @Test
    void aGpuOnVfioCanOnlyBeRepairedByAReboot() {
        host.bind(ADDRESS, "vfio-pci");
        log(finding(GPU, Origin.PCIE, "FatalError", FaultClass.RESET));
        update();
        assertThat(ladder().next()).contains(rebootFor(GPU));

        policy("health: {action: Repair}");
        assertNeedsService("cannot be reset on this host");
    }

    @Test
    void aDriverThatIsRestartingIsNoReasonForAReboot() {
        xid(GPU, 48, FaultClass.RESET);
        host.withDriverContainer(DriverContainer.Running.NO);

        assertThat(ladder().next()).isEmpty();
        assertThat(ladder().whyServiceIsNeeded()).isEmpty();
    }

    @Test
    void aFatalErrorOfAnNvSwitchRebootsTheNode() {
        host.device(SWITCH.toString(), "10de:1af1", 0x068000, "nvidia-nvswitch", 40);
        host.fabric = new Fabric(List.of(SWITCH), List.of(), Fabric.Manager.RUNNING);
        log(finding(SWITCH, Origin.SXID, "20034", FaultClass.REBOOT));
        update();
        assertThat(ladder().next()).contains(rebootFor(SWITCH));

        complete(rebootFor(SWITCH));
        assertThat(faults()).isEmpty();
    }
}
