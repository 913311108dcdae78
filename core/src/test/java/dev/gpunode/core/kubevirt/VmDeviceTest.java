package dev.gpunode.core.kubevirt;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.TestTargets;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;

class VmDeviceTest {
    private static ResolvedTarget boardWith(DeviceId switchId) {
        var spec = TestTargets.spec("workload: Passthrough, passthrough: {nvSwitches: Passthrough}");
        var gpu = onVfio("41:00.0", new DeviceId(0x10de, 0x2330));
        var functions = List.of(gpu, onVfio("05:00.0", switchId), onVfio("06:00.0", switchId));
        var card = ResolvedTarget.Card.fromPolicy(gpu.address(), gpu.deviceId(), Workload.PASSTHROUGH, functions);
        return ResolvedTarget.draft(Assignment.of("p", spec), List.of(card), null);
    }

    private static DriverBinding onVfio(String address, DeviceId id) {
        return DriverBinding.unpartitioned(PciAddress.parse(address), id, "vfio-pci", "vfio_pci", "vfio-pci");
    }

    @Test
    void switchesHaveTheNameThatThePluginGaveThem() {
        var name = "nvidia.com/GH100_H100_NVSWITCH";
        assertThat(VmDevice.switchesOf(
                        boardWith(new DeviceId(0x10de, 0x22a3)), Set.of("nvidia.com/GH100_H100_SXM5_80GB", name)))
                .containsExactly(new VmDevice(new PermittedDevice(false, "10DE:22A3", name, true), true, 2));
    }

    @Test
    void kubeVirtServesAConnectXBridgeItself() {
        assertThat(VmDevice.switchesOf(boardWith(new DeviceId(0x15b3, 0x1021)), Set.of()))
                .containsExactly(new VmDevice(
                        new PermittedDevice(false, "15B3:1021", "nvidia.com/NVSWITCH_15B3_1021", false), true, 2));
    }
}
