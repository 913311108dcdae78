package dev.gpunode.core.agent;

import static dev.gpunode.core.agent.AgentFixture.GPU;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.api.node.GpuPartitioning;
import dev.gpunode.api.node.PastTransition.Outcome;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.cluster.Phase;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.host.Vgpus;
import dev.gpunode.core.journal.FailureKind;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.journal.Progress;
import dev.gpunode.core.nvidia.MigProfile;
import dev.gpunode.core.nvidia.VgpuType;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;

/** An open transition that partitions the first GPU. */
class PartitionWaitsTest {
    private static final DeviceId A100 = DeviceId.parse("10de:20b0");
    private static final String VGPU = "L40-8Q";
    private static final List<VgpuType> TYPES = List.of(new VgpuType("NVIDIA " + VGPU, "893", 6, null));

    private final AgentFixture world = new AgentFixture();

    private void open(GpuPartitioning partitioning) {
        world.model = A100;
        var from = world.report.applied().withCards(List.of());
        var binding = new DriverBinding(GPU, A100, "nvidia", null, null, partitioning);
        var to = from.withCards(
                List.of(ResolvedTarget.Card.fromPolicy(GPU, A100, Workload.CONTAINER, List.of(binding))));
        var progress = Progress.start(world.bootId, world.now.plus(Duration.ofMinutes(20)));
        var journal = new Journal(
                "j", "g", Map.of(), from, to, List.of(), List.of(), world.now, true, progress, null, null, null);
        world.annotations.put(WellKnownKeys.JOURNAL, journal.write());
        world.written.clear();
    }

    private void openForMig(String profile, Mig state) {
        open(new GpuPartitioning(Map.of(profile, 1), null, false));
        world.mig.put(GPU, state);
    }

    private void openForVgpus(int functions, List<Vgpus.Instance> instances) {
        open(new GpuPartitioning(null, Map.of(VGPU, 2), true));
        world.vgpus.put(GPU, new Vgpus(functions, 8, null, GpuInfo.Kind.MDEV, TYPES, true, Map.of(), instances, null));
    }

    @Test
    void onlyASecondFailedResetAsksForAReboot() {
        openForMig("1g.5gb", new Mig.Capable(false, true, List.of(), List.of(), Set.of()));
        world.fails = write -> true;
        assertThat(world.settle().blockers()).isEmpty();

        world.settleOverTime();
        world.assertBlockedBy(Reason.REBOOT_REQUIRED, "a reset did not apply it (Input/output error)");
        assertThat(world.written).hasSize(2);
        assertThat(world.phase()).isEqualTo(Phase.ACTING);
    }

    @Test
    void aProfileThatTheGpuDoesNotListIsRolledBackForGood() {
        openForMig("9g.99gb", new Mig.Capable(true, true, MigProfile.knownFor(A100), List.of(), Set.of()));

        world.until(decision -> world.journal().isEmpty());
        var failure = world.stateFile().failures().get(0);
        assertThat(failure.retry()).isNull();
        assertThat(failure.blocker("n", world.now).reason()).isEqualTo(Reason.UNSUPPORTED_PROFILE);
        assertThat(failure.cause().message()).contains("9g.99gb");
    }

    @Test
    void aGpuThatCannotBeReadIsAwaitedUntilTheDeadline() {
        openForMig("1g.5gb", new Mig.Unreadable("no answer", false));
        world.settleAfter(Duration.ofSeconds(6));
        world.assertBlockedBy(Reason.TRANSITIONING, "1g.5gb", "no answer");

        world.settleAfterDeadline();
        assertThat(world.stateFile().history())
                .anyMatch(past -> past.id().equals("j") && past.outcome() == Outcome.ROLLED_BACK);
    }

    @Test
    void virtualFunctionsGetTimeToAppear() {
        openForVgpus(0, List.of());
        world.settle();

        world.settleAfter(Duration.ofSeconds(89));
        world.assertBlockedBy(Reason.TRANSITIONING, "Waiting for virtual functions", "0 of 8");
        assertThat(world.written).hasSize(1);
        world.settleAfter(Duration.ofSeconds(2));
        assertThat(world.written).hasSize(2);
    }

    @Test
    void aGpuWithNoRoomForTheNextVgpuIsRolledBack() {
        openForVgpus(8, List.of(new Vgpus.Instance("uuid", "893", 7, Set.of())));

        world.until(decision -> world.phase() == Phase.ROLLING_BACK);
        assertThat(world.journal().orElseThrow().progress().cause().kind()).isEqualTo(FailureKind.UNSUPPORTED_PROFILE);
        assertThat(world.journal().orElseThrow().progress().rollbackCause()).contains("no room");
    }

    @Test
    void aFailedResetIsRepeatedEachMinuteForALimitedTime() {
        openForMig("1g.5gb", new Mig.Capable(false, true, List.of(), List.of(), Set.of()));
        world.fails = write -> true;
        world.settleOverTime();
        world.settleAfter(Duration.ofSeconds(61));
        assertThat(world.written).hasSize(3);

        world.settleAfter(Duration.ofHours(1));
        world.assertBlockedBy(Reason.REBOOT_REQUIRED);
        assertThat(world.written).hasSize(3);
    }
}
