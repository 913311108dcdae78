package dev.gpunode.lab.simulator.host;

import java.util.List;
import java.util.Map;

/**
 * The sandbox device plugin advertises every NVIDIA function on VFIO, whatever its class, and calls one that its pci.ids lacks by the
 * device id in lower case. Source: NVIDIA/kubevirt-gpu-device-plugin, pkg/device_plugin/device_plugin.go.
 */
final class OtherFunctions {
    private static final Map<Integer, String> NAMES = Map.of(
            0x10f8, "TU104_HD_AUDIO_CONTROLLER",
            0x1ad8, "TU104_USB_3_1_HOST_CONTROLLER",
            0x1ad9, "TU104_USB_TYPEC_UCSI_CONTROLLER");

    private OtherFunctions() {}

    static List<Allocatable> onVfio(PciBus bus) {
        return bus.on(PciDriver.Kind.VFIO).stream()
                .filter(device -> device.function.vendor() == PciFunction.NVIDIA && !device.function.isGpu())
                .map(device -> new Allocatable(
                        Allocatable.Kind.PASSTHROUGH,
                        device.address(),
                        resourceOf(device.function.device()),
                        List.of()))
                .toList();
    }

    private static String resourceOf(int id) {
        return "nvidia.com/" + NAMES.getOrDefault(id, "%04x".formatted(id));
    }
}
