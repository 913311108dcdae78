package dev.gpunode.core.plan;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.host.Fabric;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A board whose two GPUs are joined by an NVSwitch. */
class NvSwitchPlanTest extends PlanFixture {
    private static final String SWITCH = "0000:c1:00.0";
    private static final String WITH_SWITCHES = "passthrough: {nvSwitches: Passthrough}";

    @BeforeEach
    void board() {
        host.gpu(SECOND, H100, null).device(SWITCH, "10de:22a3", 0x068000, null, 40);
        manager(Fabric.Manager.ABSENT);
    }

    private void manager(Fabric.Manager state) {
        host.fabric = new Fabric(List.of(PciAddress.parse(SWITCH)), List.of(), state);
    }

    @ParameterizedTest
    @ValueSource(strings = {MANAGED, "workload: Unmanaged\n" + WITH_SWITCHES})
    void theBoardCannotBeSplit(String policy) {
        assertOnly(plan(policy + SECOND_FOR_VMS).blockers(), Reason.UNSUPPORTED_PROFILE, "NVSwitch", SECOND);
    }

    @Test
    void aBoardThatAnEarlierReleaseSplitKeepsItsWorkloads() {
        host.fabric = Fabric.NONE;
        reach(MANAGED + SECOND_FOR_VMS);
        manager(Fabric.Manager.ABSENT);
        assertThat(plan(MANAGED + SECOND_FOR_VMS)).isInstanceOf(Plan.Change.class);
    }

    @Test
    void anUnreadableBridgeBlocksOnlyWhatDependsOnIt() {
        host.fabric = new Fabric(List.of(), List.of(PciAddress.parse(SWITCH)), Fabric.Manager.NOT_NEEDED);
        assertOnly(plan(MANAGED + SECOND_FOR_VMS).blockers(), Reason.HOST_UNREADABLE, SWITCH, "vpd");
        assertThat(plan(MANAGED)).isInstanceOf(Plan.Change.class);
    }

    @Test
    void aSwitchNeedsItsIommuGroupToItself() {
        host.device("0000:06:00.0", "8086:1521", 0x020000, "igb", 40);
        assertOnly(plan(PASSTHROUGH + WITH_SWITCHES).blockers(), Reason.SHARED_IOMMU_GROUP, SWITCH, "igb");
        assertThat(hostSteps(PASSTHROUGH + "passthrough: {nvSwitches: Passthrough, groupNeighbours: ['06:00.0']}"))
                .contains("Bind 0000:06:00.0 to vfio-pci");
    }

    @Test
    void theWarningsSayWhatAGuestNeedsEitherWay() {
        assertOnly(warnings(PASSTHROUGH), Reason.NV_SWITCHES_NOT_PASSED, SWITCH, "NVreg_NvLinkDisable=1");
        assertOnly(warnings(PASSTHROUGH + WITH_SWITCHES), Reason.GUEST_NEEDS_FABRIC_MANAGER, "all 2 GPUs");
    }

    @Test
    void theSwitchesGoToVfioAndComeBack() {
        host.withHostStack();
        run(PASSTHROUGH + WITH_SWITCHES);
        assertThat(readiness().unavailableReason(Map.of("nvidia.com/GH100", 2L)))
                .map(StatusReason::reason)
                .contains(Reason.NOT_ADVERTISED);
        assertThat(readiness().unavailableReason(Map.of("nvidia.com/GH100", 2L, "nvidia.com/22a3", 1L)))
                .isEmpty();
        assertThat(hostSteps("")).endsWith("Bind " + SWITCH + " to nvidia-nvswitch");
        assertThat(hostSteps(PASSTHROUGH)).containsExactly("Unbind " + SWITCH);
        assertThat(transition(PASSTHROUGH).scope().gpus()).hasSize(2);
    }

    @Test
    void aDriverContainerIsExpectedToStartFabricManager() {
        assertThat(warnings(MANAGED)).isEmpty();
        run(MANAGED);
        assertOnly(
                readiness().unavailableReason(Map.of()).stream().toList(),
                Reason.FABRIC_MANAGER_MISSING,
                "driver's pod");
    }

    @ParameterizedTest
    @CsvSource({"ABSENT, Install it", "STOPPED, Start nvidia-fabricmanager.service"})
    void aHostDriverNeedsTheHostsFabricManager(Fabric.Manager state, String remedy) {
        twoGpusOnHostDriver();
        manager(state);
        assertOnly(warnings(""), Reason.FABRIC_MANAGER_MISSING, remedy);
    }

    @Test
    void aHostKeepsItsSwitchesWhenItsDriverPodIsLost() {
        var board = host.build();
        assertThat(board.with(board.container().withoutDigest()).switches())
                .isNotEmpty()
                .isEqualTo(board.switches());
    }
}
