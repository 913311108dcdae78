package dev.gpunode.core.agent;

import static dev.gpunode.core.agent.HostFixture.GPU;
import static dev.gpunode.core.agent.HostFixture.OTHER;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.node.RepairAttempt;
import dev.gpunode.api.node.RepairAttempt.State;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.TestApi;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.OperandPod;
import dev.gpunode.core.host.HostProcess;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.host.Vgpus;
import dev.gpunode.core.nvidia.MigInstance;
import dev.gpunode.core.nvidia.MigProfile;
import dev.gpunode.core.nvidia.VgpuType;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.step.HostWrite;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The repair of the first GPU by a reset. */
class ResetTest {
    private static final String REPAIR = "health: {action: Repair}";
    private static final DeviceId A100 = DeviceId.parse("10de:20b0");

    private final AgentFixture world = faulty();

    private static AgentFixture faulty() {
        var world = new AgentFixture(AgentFixture.PLUGINS).withHealth(REPAIR);
        world.written.clear();
        world.xid(GPU, 48, FaultClass.RESET);
        world.quarantined = true;
        return world;
    }

    private static List<PciAddress> resets(AgentFixture world) {
        return world.written.stream()
                .filter(HostWrite.ResetGpus.class::isInstance)
                .flatMap(write -> ((HostWrite.ResetGpus) write).gpus().stream())
                .toList();
    }

    private static void assertRepaired(AgentFixture world) {
        world.release();
        var report = world.settle();
        assertThat(report.blockers()).isEmpty();
        assertThat(report.converged()).isTrue();
        assertThat(report.health().hasFaults()).isFalse();
        assertThat(report.health().repairs()).extracting(RepairAttempt::state).containsExactly(State.SUCCEEDED);
        assertThat(world.labels).containsEntry(AgentFixture.LABEL, "custom");
    }

    private void untilReset() {
        world.grantRequest()
                .until(decision ->
                        decision instanceof Decision.Write write && write.write() instanceof HostWrite.ResetGpus);
    }

    @Test
    void nothingHappensBeforeTheGrant() {
        var request = world.settleOverTime().request();

        assertThat(request.purpose()).isEqualTo(Purpose.RESET);
        assertThat(request.gpus()).containsExactly(GPU);
        assertThat(world.written).isEmpty();
        assertThat(world.journal()).isEmpty();
    }

    @Test
    void theGrantOfAnotherPurposeStartsNoReset() {
        world.grantRequest();
        world.grant = TestApi.grant(world.taint, "p", world.grant.scope().withPurpose(null), world.now, true);
        world.settle();

        assertThat(world.written).isEmpty();
    }

    @Test
    void aProcessOnTheOtherGpuIsNotInTheWay() {
        world.processes.add(new HostProcess(8, "bystander", null, null, Set.of("/dev/nvidia1")));
        world.grantRequest().settle();

        assertThat(resets(world)).containsExactly(GPU);
        assertRepaired(world);
    }

    @Test
    void aProcessThatNoDrainRemovesBlocksTheRequest() {
        world.processes.add(new HostProcess(8, "miner", null, null, Set.of("/dev/nvidia0")));

        assertThat(world.settle().request()).isNull();
        world.assertBlockedBy(Reason.DEVICE_IN_USE, "miner");
    }

    @Test
    void theGpuIsResetOnceWheneverTheAgentIsKilled() {
        world.grantRequest();
        world.until(decision -> {
            world.restartAgent();
            return world.decide() instanceof Decision.Report;
        });

        assertThat(resets(world)).containsExactly(GPU);
        assertRepaired(world);
    }

    @Test
    void theGpuIsResetOnceWheneverTheNodeLosesItsJournal() {
        for (int steps = 0; ; steps++) {
            var each = faulty().grantRequest();
            for (int i = 0; i < steps; i++) {
                each.decide().accept(each);
            }
            if (each.decide() instanceof Decision.Report) {
                assertThat(steps).isGreaterThan(10);
                return;
            }
            each.annotations.remove(WellKnownKeys.JOURNAL);
            each.labels.replaceAll((key, value) ->
                    value.equals(LabelPause.PAUSED) ? key.equals(AgentFixture.LABEL) ? "custom" : "true" : value);
            each.settle();
            assertThat(resets(each)).as("after %d decisions", steps).containsExactly(GPU);
            assertRepaired(each);
        }
    }

    @Test
    void aRebootBeforeTheResetDoesItsWork() {
        untilReset();
        world.boot();
        world.settle();

        assertThat(resets(world)).isEmpty();
        assertRepaired(world);
    }

    @Test
    void theAttemptIsStoredBeforeTheReset() {
        untilReset();

        assertThat(world.stateFile().health().repairs())
                .extracting(RepairAttempt::state)
                .containsExactly(State.RUNNING);
    }

    @Test
    void theGpuCountsAsFaultyUntilAContainerHasSeenIt() {
        untilReset();
        world.check = gpus -> null;
        var health = world.settleAfter(Duration.ofSeconds(6)).health();

        assertThat(health.faults()).isEmpty();
        assertThat(health.faultyDevices()).containsExactly(GPU);
    }

    @Test
    void aFailedResetIsNotRepeatedAndDoesNotFailTheRevision() {
        world.fails = HostWrite.ResetGpus.class::isInstance;
        world.grantRequest().settleOverTime();
        world.release();
        var report = world.settleAfter(Duration.ofDays(2));

        assertThat(resets(world)).containsExactly(GPU);
        assertThat(report.failed()).isEmpty();
        assertThat(report.request()).isNull();
        assertThat(report.serving()).isTrue();
        assertThat(report.health().needsService()).contains("not repaired by a reset");
        assertThat(report.health().repairs().get(0).cause()).contains("Input/output error");
    }

    @Test
    void aGpuThatFailsValidationAfterItsResetIsRebootedIfThatIsAllowed() {
        world.withHealth(REPAIR + ", rollout: {reboots: Allowed}").grantRequest();
        world.check = gpus -> new OperandPod.Check(1, "no CUDA", false);
        world.settleOverTime();
        world.release();
        assertThat(world.settle().request())
                .as("while the GPU may only be slow")
                .isNull();

        assertThat(world.settleAfter(Duration.ofMinutes(11)).request().purpose())
                .isEqualTo(Purpose.REBOOT_TO_REPAIR);
        assertThat(world.report.failed()).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void theServicesInTheWayAreStoppedAndStartedAgainEvenIfTheResetFails(boolean fails) {
        var both = Set.of("/dev/nvidia0", "/dev/nvidia1");
        world.processes.add(new HostProcess(5, "nvidia-persiste", "nvidia-persistenced.service", null, both));
        world.processes.add(
                new HostProcess(6, "nv-fabricmanage", "nvidia-fabricmanager.service", null, Set.of("/dev/nvidiactl")));
        world.fails = write -> fails && write instanceof HostWrite.ResetGpus;
        world.afterWrite = write -> {
            if (write instanceof HostWrite.Switch turn && turn.on()) {
                world.processes.add(
                        new HostProcess(7, "nvidia-persiste", turn.user().name(), null, both));
            }
        };
        assertThat(world.settle().request()).as("%s", world.report.blockers()).isNotNull();
        assertThat(world.report.request().gpus()).containsExactly(GPU);
        world.grantRequest().settleOverTime();

        assertThat(world.written)
                .map(HostWrite::describe)
                .containsExactly(
                        "stop nvidia-persistenced.service", "reset GPU " + GPU, "start nvidia-persistenced.service");
        assertThat(world.journal()).isEmpty();
    }

    @Test
    void aGpuThatReturnsToServiceLateIsRepairedAfterAll() {
        world.grantRequest().breakPods(OperandKind.DEVICE_PLUGIN, 0, "ImagePullBackOff");
        world.settle();
        world.settleAfter(Duration.ofMinutes(21));
        assertThat(world.report.health().faults()).extracting(Fault::code).containsExactly("RepairFailed");

        world.kubelet = UnaryOperator.identity();
        assertRepaired(world);
    }

    @Test
    void aRepairComesBeforeANewRevision() {
        world.assign(Workload.PASSTHROUGH);
        world.grantRequest().settle();
        world.release();

        assertThat(resets(world)).containsExactly(GPU);
        assertThat(world.settle().request().revision()).isEqualTo(world.assignment.revision());
    }

    @Test
    void aRevisionThatIsBeingDrainedForKeepsItsTurn() {
        var changing = new AgentFixture(AgentFixture.PLUGINS).withHealth(REPAIR).granted();
        changing.grant = Grant.issue(changing.taint, "p", changing.grant.scope(), changing.now);
        changing.xid(GPU, 48, FaultClass.RESET);

        assertThat(changing.settle().request()).isEqualTo(changing.grant.scope());
    }

    @Test
    void theRepairWaitsForAnotherToolsPause() {
        world.labels.put(AgentFixture.LABEL, "paused-for-driver-upgrade");

        assertThat(world.settle().request()).isNull();
        world.assertBlockedBy(Reason.FOREIGN_PAUSE);
    }

    @ParameterizedTest
    @ValueSource(strings = {", mig: {7g.40gb: 1}", ""})
    void theMigInstancesAreMadeAgainWhoeverMadeThem(String layout) {
        var profiles = MigProfile.knownFor(A100);
        var whole = new Mig.Capable(
                true, true, profiles, List.of(new MigInstance(0, "7g.40gb", 0, List.of("7g.40gb"))), Set.of());
        var node = new AgentFixture(Workload.CONTAINER, AgentFixture.NO_PLUGINS + layout, host -> {
                    host.model = A100;
                    host.mig.putAll(Map.of(GPU, whole, OTHER, whole));
                })
                .withHealth(REPAIR);
        node.afterWrite = write -> node.mig.put(
                GPU,
                write instanceof HostWrite.ResetGpus
                        ? new Mig.Capable(true, true, profiles, List.of(), Set.of())
                        : whole);
        node.xid(GPU, 95, FaultClass.RESET);
        node.grantRequest().settle();

        assertThat(node.written)
                .map(HostWrite::describe)
                .containsExactly("reset GPU " + GPU, "create MIG instance 7g.40gb at slice 0 on " + GPU);
        assertRepaired(node);
    }

    @Test
    void theVgpusAndTheirFunctionsAreRemovedBeforeTheResetAndMadeAgain() {
        var node = new AgentFixture(Workload.VGPU, AgentFixture.NO_PLUGINS + ", vgpu: {T4-8Q: 1}", host -> {
                    host.drivers.remove(OTHER);
                    host.installed = HostSoftware.VGPU_MANAGER;
                    host.vgpus.put(GPU, vgpus(8, 1));
                })
                .withHealth(REPAIR);
        var states = List.of(vgpus(8, 0), vgpus(0, 0), vgpus(0, 0), vgpus(8, 0), vgpus(8, 1))
                .iterator();
        node.afterWrite = write -> node.vgpus.put(GPU, states.next());
        node.xid(GPU, 48, FaultClass.RESET);
        node.grantRequest().settle();

        assertThat(node.written)
                .map(HostWrite::describe)
                .containsExactly(
                        "remove vGPU uuid",
                        "turn off the virtual functions of " + GPU,
                        "reset GPU " + GPU,
                        "turn on the virtual functions of " + GPU,
                        "create a vGPU of type 8 on 0000:41:00.4");
        assertRepaired(node);
    }

    private static Vgpus vgpus(int functions, int count) {
        var types = List.of(new VgpuType("GRID T4-8Q", "8", 2, null));
        var room = functions == 0 ? Map.<String, PciAddress>of() : Map.of("8", PciAddress.parse("41:00.4"));
        return new Vgpus(
                functions,
                8,
                null,
                GpuInfo.Kind.MDEV,
                types,
                true,
                room,
                Collections.nCopies(count, new Vgpus.Instance("uuid", "8", 9, Set.of())),
                null);
    }
}
