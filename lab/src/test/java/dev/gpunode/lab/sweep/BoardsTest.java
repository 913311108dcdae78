package dev.gpunode.lab.sweep;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.simulator.host.Hardware;
import dev.gpunode.lab.simulator.host.Preset;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;

/** Boards with NVSwitches, and a vGPU manager beside a passthrough GPU. */
class BoardsTest {
    private static final String SWITCH = "0000:c1:00.0";
    private static final String FABRIC_MANAGER = "nvidia-fabricmanager.service";

    private World world;

    private SimNode nodeOf(Hardware hardware, boolean hasOwnDriver) {
        world = new World(1, new Fleet(hardware, hasOwnDriver, List.of(Target.values())), 1, false, new ArrayList<>());
        return world.nodes.get(0);
    }

    private void reach(Target target) {
        world.apply(target, RolloutSettings.ONE_BY_ONE);
        requireArrival();
    }

    private void requireArrival() {
        world.busyFor(0);
        world.settle();
        assertThat(new Verdict(world).check(any -> Set.of())).isTrue();
    }

    @Test
    void theSwitchesLeaveAHostDriverAndReturnWithFabricManager() {
        var node = nodeOf(Preset.HOST_DRIVER.hardware().withNvSwitch(), true);
        reach(Target.PASSTHROUGH);
        assertThat(node.host.summary().drivers()).containsEntry(SWITCH, "nvidia-nvswitch");

        reach(Target.WHOLE_BOARD);
        node.reboot(Timeline.SECOND);
        requireArrival();
        assertThat(node.host.summary().drivers()).containsEntry(SWITCH, "vfio-pci");
        assertThat(node.host.summary().services()).doesNotContain(FABRIC_MANAGER);

        reach(Target.HOST_CONTAINERS);
        assertThat(node.host.summary().drivers()).containsEntry(SWITCH, "nvidia-nvswitch");
        assertThat(node.host.summary().services()).contains(FABRIC_MANAGER);
    }

    @Test
    void theSwitchesAreReadyForAManagedDriver() {
        var node = nodeOf(Preset.CLEAN.hardware().withNvSwitch(), false);
        reach(Target.OLD_DRIVER);
        reach(Target.WHOLE_BOARD);
        assertThat(node.host.summary().drivers()).containsEntry(SWITCH, "vfio-pci");
        reach(Target.PASSTHROUGH);
        assertThat(node.host.summary().drivers()).containsEntry(SWITCH, null);
        reach(Target.WHOLE_BOARD);
        reach(Target.OLD_DRIVER);
        assertThat(node.host.summary().drivers()).containsEntry(SWITCH, "nvidia-nvswitch");
    }

    @Test
    void aConnectXBridgeGoesWithItsBoardAndIsRestored() {
        var fleet = new Fleet(Preset.HOST_DRIVER.hardware().withSwitchBridge(), true, List.of(Target.WHOLE_BOARD));
        world = new RecordedStart(fleet, 1, Target.WHOLE_BOARD, RolloutSettings.ONE_BY_ONE, true)
                .world(1, false, new ArrayList<>());
        var host = world.nodes.get(0).host;
        assertThat(host.summary().otherDrivers())
                .containsEntry("0000:05:00.0", "vfio-pci")
                .containsEntry("0000:05:00.1", "vfio-pci");

        world.leave();
        world.settle();
        assertThat(host.summary().otherDrivers())
                .containsEntry("0000:05:00.0", "mlx5_core")
                .containsEntry("0000:05:00.1", "mlx5_core");
        assertThat(host.summary().services()).contains(FABRIC_MANAGER);
    }

    @Test
    void aBoardWithoutFabricManagerIsNotReady() {
        var node = nodeOf(Preset.HOST_DRIVER.hardware().withNvSwitch().with(Hardware.Trait.NO_FABRIC_MANAGER), true);
        world.apply(Target.HOST_CONTAINERS, RolloutSettings.ONE_BY_ONE);
        world.settle();
        assertThat(new Verdict(world).reason(node)).isEqualTo(Reason.FABRIC_MANAGER_MISSING);
    }

    @Test
    void aManagedVgpuManagerLeavesAPassthroughGpuAlone() {
        var node = nodeOf(Preset.MDEV.hardware(), false);
        reach(Target.VGPUS_BESIDE_PASSTHROUGH);
        node.reboot(Timeline.SECOND);
        requireArrival();
        assertThat(node.host.summary().virtualFunctions()).containsEntry(Fleet.GPUS.get(1), 0);
    }
}
