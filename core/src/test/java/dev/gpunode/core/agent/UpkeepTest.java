package dev.gpunode.core.agent;

import static dev.gpunode.core.agent.AgentFixture.GPU;
import static dev.gpunode.core.agent.AgentFixture.LABEL;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.TestPods;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.host.DeviceFiles;
import dev.gpunode.core.host.DriverContainer;
import dev.gpunode.core.host.HostProcess;
import dev.gpunode.core.host.KernelModule;
import dev.gpunode.core.nvidia.DriverFiles;
import dev.gpunode.core.operand.DeployLabels;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;

/** What the agent does between transitions. */
class UpkeepTest {
    private static final String FOREIGN_PAUSE = "custom_paused-for-driver-upgrade";

    private final AgentFixture world = new AgentFixture(AgentFixture.PLUGINS);

    @Test
    void aPluginThatListsTooFewGpusIsRestartedThreeTimes() {
        int before = world.report.history().size();
        world.unlisted = 1;
        for (int i = 0; i < 20; i++) {
            world.settleAfter(Duration.ofSeconds(16));
        }
        assertThat(world.report.history()).hasSize(before + 3);
        world.assertBlockedBy(Reason.NOT_ADVERTISED);

        world.unlisted = 0;
        assertThat(world.settle().converged()).isTrue();
        assertThat(world.stateFile().shortage()).isNull();
    }

    @Test
    void anOrphanedPauseIsOnlyReportedByDefault() {
        world.labels.put(LABEL, FOREIGN_PAUSE);

        world.settleAfter(Duration.ofDays(1));
        world.assertBlockedBy(Reason.FOREIGN_PAUSE, "kubectl gpunode repair n");
    }

    @Test
    void anOrphanedPauseIsRestoredAfterThePolicysDelay() {
        world.assign(Workload.CONTAINER, AgentFixture.PLUGINS + ", foreignPauses: {action: Restore, after: 10m}");
        world.labels.put(LABEL, FOREIGN_PAUSE);
        world.settle();
        world.settleAfter(Duration.ofMinutes(9));
        assertThat(world.labels).containsEntry(LABEL, FOREIGN_PAUSE);

        assertThat(world.settleAfter(Duration.ofMinutes(1)).converged()).isTrue();
        assertThat(world.labels).containsEntry(LABEL, "custom");
        assertThat(world.stateFile().orphanedSince()).isNull();
    }

    @Test
    void aPauseOfOursThatNoJournalRecordsIsLeftToTheAdmin() {
        world.labels.put(DeployLabels.PREFIX + "nvsm", LabelPause.PAUSED);

        world.settle();
        world.assertBlockedBy(Reason.FOREIGN_PAUSE, "No journal records");
    }

    @Test
    void aWriteThatAnEarlierAgentLeftInTheKernelBlocksEverything() {
        world.inFlight = new Writes.InFlight("unbind 0000:41:00.0", world.now);
        world.assign(Workload.PASSTHROUGH);

        assertThat(world.settle().request()).isNull();
        world.assertBlockedBy(Reason.REBOOT_REQUIRED, "unbind 0000:41:00.0");
    }

    @Test
    void anUnloadingModuleCountsAsStuckAfterTwentySeconds() {
        world.modules.put("nvidia", new KernelModule(true, 0, List.of()));
        world.unloadingSince = world.now;
        world.settle();
        world.assertBlockedBy(Reason.TRANSITIONING, "is unloading");

        world.settleAfter(Duration.ofSeconds(20));
        world.assertBlockedBy(Reason.REBOOT_REQUIRED, "stuck");
    }

    @Test
    void deviceNodesAreLinkedBeforeAnyMarkerIsWritten() {
        var nodes = List.of(new DeviceFiles.Node("/dev/nvidia0", 195, 0));
        world.markers.clear();
        world.deviceFiles = new DeviceFiles(false, List.of(), nodes);

        assertThat(world.decide()).isEqualTo(new Decision.LinkDevices(nodes));
        assertThat(world.settle().converged()).isTrue();
    }

    @Test
    void aCardThatIsBeingRemovedNamesThePodThatHoldsIt() {
        world.drivers.put(GPU, null);
        world.offTheBus.add(GPU);
        world.settle();
        world.assertBlockedBy(Reason.DEVICE_MISSING, "off the bus");

        world.pods.add(TestPods.job("job"));
        world.processes.add(new HostProcess(7, "python", null, "job", Set.of("/dev/nvidia0")));
        world.processes.add(new HostProcess(8, "bystander", null, null, Set.of("/dev/nvidia1")));
        world.settle();
        assertThat(world.assertBlockedBy(Reason.DEVICE_MISSING, "being removed", "pod ns/job")
                        .message())
                .doesNotContain("bystander");
    }

    @Test
    void aDriverContainerWithNoLabelIsRecordedAndItsDigestIsHidden() {
        world.container = new DriverContainer(
                DriverContainer.Running.OURS, "7 started", false, true, "digest", List.of(), List.of(), false);
        assertThat(LostDriverPod.adjust(world.observed()).host().container().digest())
                .isEqualTo("digest");

        world.decide().accept(world);
        assertThat(world.stateFile().driverWithoutPod()).isEqualTo("7 started");
        assertThat(LostDriverPod.adjust(world.observed()).host().container().digest())
                .isNull();
    }

    @Test
    void anUninstallLetsTheOperandsRunWithoutTheAgentUntilItIsCalledOff() {
        world.uninstalling = true;
        world.settle();
        world.assertBlockedBy(Reason.LEFT);
        assertThat(world.markers.get(DriverFiles.UNATTENDED)).contains("IS_HOST_DRIVER=true");

        world.uninstalling = false;
        assertThat(world.settle().converged()).isTrue();
        assertThat(world.markers).doesNotContainKey(DriverFiles.UNATTENDED);
    }

    @Test
    void aLostStateFileIsRebuiltFromTheReport() {
        world.granted().settle();
        world.checkpoint = null;
        world.restartHost();

        assertThat(world.settle().converged()).isTrue();
        assertThat(world.drivers.values()).containsOnly("vfio-pci");
    }

    @Test
    void anErrorReplacesTheBlockersAndKeepsWhatWasKnown() {
        var error = StatusReason.of(Reason.RETRYING, "A request failed.");

        var report = AgentReports.withError(world.report, world.report.bootId(), error);
        assertThat(report)
                .usingRecursiveComparison()
                .ignoringFields("converged", "blockers")
                .isEqualTo(world.report);
        assertThat(report.converged()).isFalse();
        assertThat(report.blockers()).containsExactly(error);
        assertThat(AgentReports.withError(null, "boot-2", error).summary()).isEqualTo("unknown");
    }

    @Test
    void anErrorAfterARebootDoesNotRepeatTheRequestOfTheEarlierBoot() {
        var error = StatusReason.of(Reason.RETRYING, "A request failed.");
        var request = new DisruptionRequest("r", List.of(), List.of(), null, Purpose.REBOOT_TO_REPAIR, null);
        var asking = world.report.withRequest(request, null);
        assertThat(AgentReports.withError(asking, asking.bootId(), error).request())
                .isEqualTo(request);
        assertThat(asking.serving()).isTrue();

        var report = AgentReports.withError(asking, "boot-2", error);

        assertThat(report.request()).isNull();
        assertThat(report.serving()).isFalse();
    }
}
