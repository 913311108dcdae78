package dev.gpunode.core.agent;

import static dev.gpunode.core.agent.HostFixture.GPU;
import static dev.gpunode.core.agent.HostFixture.OTHER;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.node.HealthReport;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.health.Finding;
import dev.gpunode.core.plan.step.HostWrite;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class HealthMonitorTest {
    private final AgentFixture world = new AgentFixture(AgentFixture.PLUGINS);

    private List<String> faults() {
        return world.settle().health().faults().stream().map(Fault::name).toList();
    }

    /** Leaves the state file and the report as a release that looked for no faults wrote them. */
    private void upgrade() {
        world.save(world.stateFile().with(copy -> copy.health = null));
        world.report = world.report.withHealth(null);
    }

    /** Lets five minutes pass with ten events each second, and returns how often the state file or the report changed. */
    private int writesDuring(Runnable event) {
        int writes = 0;
        for (int second = 0; second < 300; second++) {
            var before = List.of(world.checkpoint, world.report);
            IntStream.range(0, 10).forEach(i -> event.run());
            world.settleAfter(Duration.ofSeconds(1));
            writes += before.equals(List.of(world.checkpoint, world.report)) ? 0 : 1;
        }
        return writes;
    }

    @Test
    void aHealthyNodeCausesNoWrite() {
        assertThat(world.report.health()).isEqualTo(HealthReport.BLANK);
        world.now = world.now.plus(Duration.ofDays(2));

        assertThat(world.decide()).isEqualTo(new Decision.Report(world.report, false, null));
    }

    @Test
    void aFaultIsStoredBeforeItIsReported() {
        world.xid(GPU, 48, FaultClass.RESET);

        assertThat(world.decide())
                .isInstanceOfSatisfying(
                        Decision.Save.class,
                        save -> assertThat(save.checkpoint().health().faults()).hasSize(1));
        assertThat(faults()).containsExactly("Xid 48");
    }

    @Test
    void byDefaultAFaultChangesNothing() {
        world.written.clear();
        var labels = Map.copyOf(world.labels);
        world.xid(GPU, 79, FaultClass.REBOOT);

        assertThat(world.settleOverTime().request()).isNull();
        assertThat(world.written).isEmpty();
        assertThat(world.labels).isEqualTo(labels);
    }

    @Test
    void aFloodOfHarmlessRecordsIsSavedOnceAMinute() {
        assertThat(writesDuring(() -> {
                    world.xid(GPU, 1000 + (int) (world.skippedRecords++ % 37), FaultClass.IGNORE);
                }))
                .isEqualTo(5);
    }

    @Test
    void aFloodOfOneFatalXidIsSavedOnceAMinute() {
        assertThat(writesDuring(() -> world.xid(GPU, 48, FaultClass.RESET))).isEqualTo(5);
        assertThat(faults()).containsExactly("Xid 48");
    }

    @Test
    void aFatalXidDoesNotWaitForTheNextSave() {
        world.xid(GPU, 13, FaultClass.IGNORE);
        world.settle();
        world.xid(GPU, 48, FaultClass.RESET);

        assertThat(faults()).containsExactly("Xid 48");
    }

    @Test
    void aFaultOutlivesItsRecordInTheLogAndTheGpuNode() {
        world.xid(GPU, 48, FaultClass.RESET);
        world.settle();
        world.logged.clear();
        world.report = null;
        world.restartAgent();

        assertThat(faults()).containsExactly("Xid 48");
    }

    @Test
    void aClearedFaultDoesNotReturnWhenTheStateFileIsLost() {
        world.xid(GPU, 48, FaultClass.RESET);
        world.settle();
        world.annotations.put(WellKnownKeys.CLEAR_FAULTS, "1");
        assertThat(faults()).isEmpty();

        world.checkpoint = null;
        assertThat(faults()).isEmpty();
    }

    @Test
    void theReportRestoresTheFaultsOfALostStateFile() {
        world.xid(GPU, 48, FaultClass.RESET);
        world.settle();
        world.checkpoint = null;

        assertThat(faults()).containsExactly("Xid 48");
    }

    @Test
    void anUnreadableStateFileLeavesTheFaultsInTheReport() {
        world.xid(GPU, 48, FaultClass.RESET);
        world.settle();
        world.checkpoint = "garbage";

        assertThat(faults()).containsExactly("Xid 48");
        world.assertBlockedBy(Reason.JOURNAL_UNREADABLE);
    }

    @Test
    void anUpgradeOfGpunodeActsOnNoOldRecord() {
        upgrade();
        world.xid(GPU, 79, FaultClass.REBOOT);
        assertThat(faults()).isEmpty();

        world.xid(OTHER, 48, FaultClass.RESET);
        assertThat(faults()).containsExactly("Xid 48");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void theFirstXidAfterAnUpgradeOfGpunodeCounts(boolean cleared) {
        upgrade();
        world.settle();
        if (cleared) {
            world.annotations.put(WellKnownKeys.CLEAR_FAULTS, "1");
        }
        world.settle();
        world.xid(GPU, 48, FaultClass.RESET);

        assertThat(faults()).containsExactly("Xid 48");
    }

    @Test
    void theErrorsOfOurOwnTransitionAreNoFaults() {
        world.granted().settle();
        world.assign(Workload.CONTAINER);
        world.afterWrite = write -> world.xid(GPU, 119, FaultClass.RESET);
        world.grantRequest().settle();

        assertThat(world.settleAfter(Duration.ofMinutes(2)).converged()).isTrue();
        assertThat(faults()).isEmpty();
        assertThat(world.report.health().notices()).extracting(Fault::name).containsExactly("Xid 119");
    }

    @Test
    void thePluginIsRestartedWithoutAGrantOnlyOnAQuarantinedNode() {
        world.xid(GPU, 48, FaultClass.RESET);
        int before = world.settle().history().size();
        world.unlisted = 1;
        IntStream.range(0, 4).forEach(i -> world.settleAfter(Duration.ofSeconds(16)));
        world.assertBlockedBy(Reason.GPU_UNHEALTHY, "quarantined");
        assertThat(world.report.health().pluginRestarted()).isTrue();
        assertThat(world.report.history()).hasSize(before);

        world.quarantined = true;
        assertThat(world.settle().history()).hasSize(before + 1);
    }

    @Test
    void clearingAFaultRestartsThePluginThatHasWithdrawnTheGpu() {
        world.xid(GPU, 48, FaultClass.RESET);
        world.unlisted = 1;
        int before = world.settle().history().size();
        world.annotations.put(WellKnownKeys.CLEAR_FAULTS, "1");

        assertThat(world.settle().history()).hasSize(before + 1);
    }

    @Test
    void theReportSaysWhatCouldNotBeRead() {
        world.logProblem = "Permission denied";
        world.skippedRecords = 3;

        assertThat(world.settle().health())
                .extracting(HealthReport::logProblem, HealthReport::skippedRecords)
                .containsExactly("Permission denied", 3L);
    }

    @Test
    void anUninstallStartsNoRepair() {
        world.withHealth("health: {action: Repair}").uninstalling = true;
        world.xid(GPU, 48, FaultClass.RESET);

        assertThat(world.settle().request()).isNull();
        assertThat(world.report.health()).isNull();
    }

    @Test
    void aRestartOfThePluginIsReportedBeforeThePause() {
        world.xid(GPU, 48, FaultClass.RESET);

        world.granted().until(Decision.Patch.class::isInstance);

        assertThat(world.journal()).isEmpty();
        assertThat(world.report.health().pluginRestarted()).isTrue();
        assertThat(world.report.request()).isEqualTo(world.grant.scope());
    }

    @Test
    void aFaultThatShowsInARollbackIsReportedWithTheRestartOfThePlugin() {
        world.fails = write -> write.equals(new HostWrite.Bind(OTHER, "vfio-pci"));
        world.granted().untilBind();
        world.present.add(Finding.of(GPU, Fault.Origin.NVIDIA_SMI, "ResetRequired", FaultClass.RESET, "a test"));

        var health = world.settleOverTime().health();

        assertThat(world.lastTransition().outcome()).isEqualTo(PastTransition.Outcome.ROLLED_BACK);
        assertThat(health.faults()).hasSize(1);
        assertThat(health.pluginRestarted()).isTrue();
    }

    @Test
    void aTrialWriteStoresThatTheAgentHasLookedAtTheHost() {
        upgrade();
        world.assign(Workload.PASSTHROUGH);
        world.save(((Decision.Report) world.decide()).trial().checkpoint());
        world.report = null;

        world.xid(GPU, 48, FaultClass.RESET);

        assertThat(faults()).containsExactly("Xid 48");
    }
}
