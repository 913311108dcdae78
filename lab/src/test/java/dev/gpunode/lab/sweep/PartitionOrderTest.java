package dev.gpunode.lab.sweep;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.lab.simulator.host.MemoryHost;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;

/** The order of MIG mode changes, resets and virtual functions that NVIDIA's driver requires. */
class PartitionOrderTest {
    private final List<String> trace = new ArrayList<>();

    private World oneNodeOf(Fleet fleet) {
        return new World(1, fleet, 1, false, trace);
    }

    /** The node reaches its target, and the driver refuses nothing on the way. */
    private void reach(World world, Target target) {
        world.apply(target, RolloutSettings.ONE_BY_ONE);
        requireArrival(world);
    }

    private void requireArrival(World world) {
        world.busyFor(0);
        world.settle();
        assertThat(new Verdict(world).check(any -> Set.of())).isTrue();
        assertThat(trace).noneMatch(line -> line.contains("could not"));
    }

    @Test
    void migBackedVgpusGetTheInstancesThatTheCardNamesAndGoBackToTimeSlicing() {
        var world = oneNodeOf(Fleet.RTX_PRO_6000);
        reach(world, Target.SHARING_VGPUS);
        reach(world, Target.SLICED_VGPUS);
        reach(world, Target.SHARING_VGPUS);
        reach(world, Target.PASSTHROUGH);
    }

    @Test
    void vgpusThatShareInstancesMakeRoomForAnotherSize() {
        var world = oneNodeOf(Fleet.RTX_PRO_6000);
        reach(world, Target.SHARING_VGPUS);
        reach(world, Target.MIXED_VGPUS);

        world.nodes.get(0).reboot(Timeline.SECOND);
        requireArrival(world);
    }

    @Test
    void ampereGpusBehindAnNvSwitchAreResetInOneCommand() {
        var world = oneNodeOf(Fleet.SWITCHED_A100);
        reach(world, Target.MIG_WITH_RESET);
        reach(world, Target.PASSTHROUGH);
    }

    @Test
    void aMigModeThatAnAdminSetIsTurnedOffBeforePassthrough() {
        var world = oneNodeOf(Fleet.A100);
        var node = world.nodes.get(0);
        var setMode = List.of("chroot", MemoryHost.ROOT.toString(), "nvidia-smi", "-i", Fleet.GPUS.get(0), "-mig", "1");
        assertThat(node.host.run(setMode, "").join().status()).isZero();
        node.host.reboot();
        assertThat(GpuStates.of(node.host.summary())).containsExactly("nvidia+mig", "nvidia");

        reach(world, Target.PASSTHROUGH);
        assertThat(node.host.hasPendingMigMode()).isFalse();
    }
}
