package dev.gpunode.core.health;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.node.Fault.Origin;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.host.Fabric;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class FaultTrackerTest extends HealthFixture {
    private static final Finding NEEDS_RESET = finding(GPU, Origin.NVIDIA_SMI, "ResetRequired", FaultClass.RESET);

    @Test
    void aFaultKeepsTheTimeAtWhichItWasFirstSeen() {
        var first = xid(GPU, 48, FaultClass.RESET).faults();
        now = now.plusSeconds(90);

        assertThat(xid(GPU, 48, FaultClass.RESET).faults())
                .isEqualTo(first)
                .extracting(Fault::device, Fault::since)
                .containsExactly(tuple(GPU, TestNode.NOW));
    }

    @Test
    void theFaultOfAnApplicationIsOnlyRecorded() {
        xid(GPU, 45, FaultClass.IGNORE);
        xid(GPU, 45, FaultClass.IGNORE);

        assertThat(faults()).isEmpty();
        assertThat(notices()).containsExactly("45");
    }

    @Test
    void whatTheLogHeldBeforeTheFirstLookIsOnlyRecorded() {
        state = HealthState.rebuild(null, host.bootId, null);
        xid(GPU, 79, FaultClass.REBOOT);
        assertThat(faults()).isEmpty();
        assertThat(notices()).containsExactly("79");

        xid(GPU, 79, FaultClass.REBOOT);
        assertThat(faults()).containsExactly("79");
    }

    @Test
    void aReplayedRecordDoesNotRaiseARepairedFaultAgain() {
        xid(GPU, 48, FaultClass.RESET);
        complete(resetOf(GPU));

        assertThat(logged).hasSize(1);
        assertThat(update().faults()).isEmpty();
    }

    @Test
    void aRebootEndsEveryFaultThatNeedsNoService() {
        xid(GPU, 48, FaultClass.RESET);
        xid(GPU, 79, FaultClass.REBOOT);
        xid(GPU, 13, FaultClass.IGNORE);
        xid(OTHER, 54, FaultClass.SERVICE);
        boot();
        update();

        assertThat(faults()).containsExactly("54");
        assertThat(notices()).isEmpty();
    }

    @Test
    void theLogOfANewBootIsReadFromItsStart() {
        IntStream.range(0, 5).forEach(i -> xid(GPU, 13, FaultClass.IGNORE));
        boot();
        xid(GPU, 79, FaultClass.REBOOT);

        assertThat(faults()).containsExactly("79");
    }

    @Test
    void aPolicyOverridesTheClassOfAnXidButNotOfAnSXid() {
        policy("health: {xids: {'63': Reset, '48': Ignore}}");
        log(finding(SWITCH, Origin.SXID, "48", FaultClass.REBOOT));
        xid(GPU, 63, FaultClass.IGNORE);
        xid(GPU, 48, FaultClass.RESET);

        assertThat(state.faults())
                .extracting(Fault::name, Fault::faultClass)
                .containsExactly(tuple("SXid 48", FaultClass.REBOOT), tuple("Xid 63", FaultClass.RESET));
    }

    @Test
    void aNewOverrideAppliesToOpenFaults() {
        xid(GPU, 48, FaultClass.RESET);
        xid(GPU, 62, FaultClass.RESET);
        policy("health: {xids: {'48': Ignore, '62': Service}}");

        assertThat(update().faults())
                .extracting(Fault::code, Fault::faultClass)
                .containsExactly(tuple("62", FaultClass.SERVICE));
    }

    @Test
    void aFloodFillsNeitherListButAWorseFaultStillCounts() {
        for (int code = 1000; code < 1200; code++) {
            xid(GPU, code, code % 2 == 0 ? FaultClass.RESET : FaultClass.IGNORE);
        }
        xid(GPU, 79, FaultClass.REBOOT);
        xid(OTHER, 48, FaultClass.RESET);

        assertThat(faults()).hasSize(8).endsWith("79", "48");
        assertThat(notices()).hasSize(16).endsWith("1199");
    }

    @Test
    void manyLastingWarningsComeToRest() {
        IntStream.range(0, 20)
                .forEach(i ->
                        present.add(finding(new PciAddress(0, i, 0, 0), Origin.PCIE, "NarrowLink", FaultClass.IGNORE)));
        var first = update();
        now = now.plusSeconds(60);

        assertThat(update()).isEqualTo(first);
    }

    @Test
    void anXidThatReturnsWithAWorseClassReplacesItself() {
        xid(GPU, 154, FaultClass.RESET);
        xid(GPU, 154, FaultClass.REBOOT);

        assertThat(xid(GPU, 154, FaultClass.RESET).faults())
                .extracting(Fault::faultClass)
                .containsExactly(FaultClass.REBOOT);
    }

    @Test
    void aFindingOfNvidiaSmiEndsOnlyWhenItIsKnownToBeGone() {
        present.add(NEEDS_RESET);
        update();
        present.clear();
        assertThat(update().faults()).hasSize(1);

        absent.add(NEEDS_RESET.key());
        assertThat(update().faults()).isEmpty();
    }

    @Test
    void aResetByAnAdminAlsoEndsTheXidsThatAskedForOne() {
        present.add(NEEDS_RESET);
        xid(GPU, 48, FaultClass.RESET);
        xid(GPU, 79, FaultClass.REBOOT);
        xid(OTHER, 62, FaultClass.RESET);
        present.clear();
        absent.add(NEEDS_RESET.key());
        update();

        assertThat(faults()).containsExactly("79", "62");
    }

    @Test
    void anXidStaysIfNvidiaSmiNeverAskedForAReset() {
        absent.add(NEEDS_RESET.key());
        xid(GPU, 48, FaultClass.RESET);

        assertThat(faults()).containsExactly("48");
    }

    @Test
    void aCounterRaisesAFaultOnlyWhenItChanges() {
        var fatal = finding(GPU, Origin.PCIE, "FatalError", FaultClass.RESET);
        counted.put(fatal, 1L);
        assertThat(update().faults()).hasSize(1);
        clearRequest = "1";
        assertThat(update().faults()).isEmpty();

        counted.put(fatal, 2L);
        assertThat(update().faults()).hasSize(1);
    }

    @Test
    void aGpuIsFaultyForAsLongAsItDoesNotAnswer() {
        host.offTheBus.add(GPU);
        assertThat(update().faults())
                .extracting(Fault::device, Fault::faultClass)
                .containsExactly(tuple(GPU, FaultClass.REBOOT));

        host.offTheBus.clear();
        assertThat(update().faults()).isEmpty();
    }

    @Test
    void aGpuThatIsBeingRemovedIsNotFaulty() {
        host.bind(ADDRESS, null).offTheBus.add(GPU);

        assertThat(update().faults()).isEmpty();
    }

    @Test
    void leavingTheDriverEndsOnlyTheFaultsThatTheNextDriverWouldFindAgain() {
        log(finding(GPU, Origin.PCIE, "FatalError", FaultClass.RESET));
        xid(GPU, 48, FaultClass.RESET);
        xid(GPU, 54, FaultClass.SERVICE);
        host.bind(ADDRESS, "vfio-pci");
        update();

        assertThat(faults()).containsExactly("FatalError", "54");
    }

    @Test
    void aRequestToClearWorksOnceAndHidesNothingThatIsStillTrue() {
        present.add(NEEDS_RESET);
        xid(OTHER, 54, FaultClass.SERVICE);
        clearRequest = "1";
        update();
        assertThat(faults()).containsExactly("ResetRequired");

        xid(OTHER, 54, FaultClass.SERVICE);
        clearRequest = null;
        update();
        clearRequest = "1";
        update();
        assertThat(faults()).containsExactly("ResetRequired", "54");
    }

    @Test
    void ourHostStepsRaiseNoFaultOnTheGpusThatTheyDisrupt() {
        host.fabric = new Fabric(List.of(SWITCH), List.of(), Fabric.Manager.RUNNING);
        open(null, GPU);
        journal = journal.asActing();
        present.add(NEEDS_RESET);
        log(finding(SWITCH, Origin.SXID, "20034", FaultClass.REBOOT));
        xid(GPU, 119, FaultClass.RESET);
        xid(OTHER, 48, FaultClass.RESET);
        assertThat(faults()).containsExactly("48");

        end(null);
        assertThat(faults()).containsExactly("48", "ResetRequired");
        assertThat(notices()).containsExactly("20034", "119");
    }

    @Test
    void noHostStepCausesAFaultThatNeedsService() {
        begin(resetOf(GPU));
        xid(GPU, 54, FaultClass.SERVICE);

        assertThat(faults()).containsExactly("54");
    }

    @Test
    void aFaultCountsBeforeTheHostStepsAndAfterThem() {
        open(null, GPU);
        xid(GPU, 48, FaultClass.RESET);
        journal = journal.asActing().with(journal.progress().withResumedAt(now));
        xid(GPU, 62, FaultClass.RESET);

        assertThat(faults()).containsExactly("48", "62");
    }

    @Test
    void aRestartOfThePluginIsRememberedUntilTheFaultHasGone() {
        assertThat(xid(GPU, 48, FaultClass.RESET).pluginRestarted()).isFalse();
        open(null);
        update();
        end(null);
        assertThat(state.pluginRestarted()).isTrue();

        boot();
        assertThat(update().pluginRestarted()).isFalse();
    }

    @Test
    void aFaultyGpuForVmsIsNotAffectedByARestartOfTheDevicePlugin() {
        applied = target(Workload.PASSTHROUGH);
        open(null);

        assertThat(xid(GPU, 54, FaultClass.SERVICE).pluginRestarted()).isFalse();
    }

    @Test
    void aFaultThatShowsJustBeforeThePauseEndsCountsAsARestart() {
        open(null, GPU);
        journal = journal.asActing();
        present.add(NEEDS_RESET);
        assertThat(update().faults()).isEmpty();

        end(null);

        assertThat(state.pluginRestarted()).isTrue();
    }
}
