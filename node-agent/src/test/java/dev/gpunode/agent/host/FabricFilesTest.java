package dev.gpunode.agent.host;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.policy.Source;
import dev.gpunode.core.plan.Plan;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class FabricFilesTest extends SoftwareFixture {
    private static final String SECOND = "0000:81:00.0";
    private static final String BRIDGE = "0000:05:00.0";
    private static final String VPD = "sys/bus/pci/devices/" + BRIDGE + "/vpd";
    private static final String SECOND_FOR_VMS = "\ngpus: [{match: {indexes: [1]}, workload: Passthrough}]";
    private static final String VGPUS = "vgpu: {L40-8Q: 1}\nvgpuManager: {image: example.com/vgpu, version: 570.3.3}";
    private static final String WITH_SWITCHES = "passthrough: {nvSwitches: Passthrough}";

    @BeforeEach
    void twoB200AndAConnectX() {
        host.device(GPU, "10de:2901", "030200", null, 14)
                .device(SECOND, "10de:2901", "030200", null, 28)
                .device(BRIDGE, "15b3:1021", "020700", "mlx5_core", 5)
                .device("0000:05:00.1", "15b3:1021", "020700", "mlx5_core", 6);
    }

    private void markBridge() {
        host.file(VPD, "SMDL=SW_MNG");
    }

    @Test
    void aBoardCannotBeSplitOnceTheVpdMarksAnNvSwitchBridge() {
        assertThat(plan(MANAGED + SECOND_FOR_VMS)).isInstanceOf(Plan.Change.class);
        markBridge();
        assertRefused(MANAGED + SECOND_FOR_VMS, Reason.UNSUPPORTED_PROFILE, "NVSwitch", SECOND);
        workload = "Vgpu";
        assertRefused(VGPUS + SECOND_FOR_VMS, Reason.UNSUPPORTED_PROFILE, "NVSwitch");
        workload = "Unmanaged";
        assertRefused(WITH_SWITCHES + SECOND_FOR_VMS, Reason.UNSUPPORTED_PROFILE, "NVSwitch");
    }

    @Test
    void unreadableDataBlocksOnlyWhatDependsOnIt() {
        host.file(VPD + "/unreadable", "");
        assertRefused(MANAGED + SECOND_FOR_VMS, Reason.HOST_UNREADABLE, BRIDGE, "vpd");
        assertThat(plan(MANAGED)).isInstanceOf(Plan.Change.class);

        host.device(GPU, "10de:26b5", "030200", null, 14).device(SECOND, "10de:2bb5", "030200", null, 28);
        assertThat(plan(MANAGED + SECOND_FOR_VMS)).isInstanceOf(Plan.Change.class);
    }

    @Test
    void theStatusSaysWhatAGuestNeedsEitherWay() {
        markBridge();
        workload = "Passthrough";
        assertWarned("", Reason.NV_SWITCHES_NOT_PASSED, BRIDGE, "spec.passthrough.nvSwitches", "NVreg_NvLinkDisable=1");
        assertWarned(WITH_SWITCHES, Reason.GUEST_NEEDS_FABRIC_MANAGER, "all 2 GPUs", "NVLink Subnet Manager");
        assertThat(target(WITH_SWITCHES).passedSwitches())
                .map(b -> b.address().toString())
                .containsExactly(BRIDGE, "0000:05:00.1");
    }

    @Test
    void aSwitchNeedsItsIommuGroupToItself() {
        markBridge();
        host.device("0000:06:00.0", "8086:1521", "020000", "igb", 5);
        workload = "Passthrough";
        assertRefused(WITH_SWITCHES, Reason.SHARED_IOMMU_GROUP, BRIDGE, "igb");
        assertThat(plan("passthrough: {nvSwitches: Passthrough, groupNeighbours: ['06:00.0']}"))
                .isInstanceOf(Plan.Change.class);
    }

    @Test
    void aMissingFabricManagerIsNamedUnlessNvLinkIsOff() {
        markBridge();
        host.device(GPU, "10de:2901", "030200", "nvidia", 14).file("usr/bin/nvidia-smi", "x");
        assertThat(fabricWarnings()).singleElement().asString().contains("node n", "Install it");
        host.file("usr/bin/nv-fabricmanager", "x");
        assertThat(fabricWarnings()).singleElement().asString().contains("Start nvidia-fabricmanager.service");
        host.process(90, "nv-fabricmanage", "/system.slice/nvidia-fabricmanager.service");
        assertThat(fabricWarnings()).isEmpty();
        host.process(90, "sleep", "/").file("proc/driver/nvidia/params", "ModifyDeviceFiles: 1\nNvLinkDisable: 1");
        assertThat(fabricWarnings()).isEmpty();
    }

    @Test
    void anotherOperatorsVgpuManagerIsUsedAndNoGpuIsPassedThroughBesideIt() {
        host.file("proc/1/mountinfo", "90 25 0:50 / /run/nvidia/driver rw shared:9 - overlay overlay rw")
                .process(70, "nvidia-driver", "/kubepods/c");
        workload = "Vgpu";
        assertThat(stack(VGPUS).driver()).isEqualTo(Source.EXTERNAL);
        assertRefused(
                VGPUS.replace("{image", "{source: Managed, image"), Reason.CONFLICTING_MANAGER, "driver container");
        assertRefused(VGPUS + SECOND_FOR_VMS, Reason.CONFLICTING_MANAGER, SECOND, "sriov-manage");
    }

    private List<String> fabricWarnings() {
        return warnings("").stream()
                .filter(found -> found.reason() == Reason.FABRIC_MANAGER_MISSING)
                .map(StatusReason::message)
                .toList();
    }
}
