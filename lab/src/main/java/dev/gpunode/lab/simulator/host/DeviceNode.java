package dev.gpunode.lab.simulator.host;

import dev.gpunode.lab.simulator.host.PciDriver.Kind;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalInt;
import java.util.stream.Stream;

/**
 * A file under {@code /dev}, and what a process that opens it keeps busy.
 *
 * @param devices the devices whose unbind waits for it
 * @param vfioGroup the IOMMU group that it claims
 */
record DeviceNode(String path, List<String> modules, List<Device> devices, OptionalInt vfioGroup) {
    /** The nodes that exist now, by path. */
    static Map<String, DeviceNode> all(PciBus bus, Modules modules) {
        var nodes = new ArrayList<DeviceNode>();
        nodes.add(new DeviceNode("/dev/null", List.of(), List.of(), OptionalInt.empty()));
        for (var module : modules.loaded()) {
            modules.nodesOf(module).forEach(path -> nodes.add(of(path, module.name())));
        }
        for (var device : bus.devices()) {
            if (device.isOn(Kind.NVIDIA) && device.hasMinor()) {
                nodes.add(of(gpuPath(device), KernelModule.NVIDIA, device));
            }
            device.computeInstances()
                    .forEach(instance -> nodes.add(of(instance.capability(device), KernelModule.NVIDIA, device)));
            device.vgpus.forEach(vgpu -> nodes.add(new DeviceNode(
                    vgpu.node(),
                    List.of("vfio", KernelModule.VGPU_VFIO),
                    Stream.of(vgpu.parent, device).distinct().toList(),
                    OptionalInt.of(vgpu.iommuGroup))));
            if (KernelModule.SWITCH_DRIVER.equals(device.driver)) {
                nodes.add(of(switchPath(device), KernelModule.NVIDIA));
            }
            if (device.isOn(Kind.SOUND)) {
                soundNames(device).forEach(name -> nodes.add(of("/dev/snd/" + name, moduleOf(device), device)));
            }
            if (device.isOn(Kind.VFIO)) {
                nodes.add(vfioGroup(bus, device));
            }
            if (bus.hasDrm(device)) {
                drmNames(device).forEach(name -> nodes.add(of("/dev/dri/" + name, Modules.drmModule(device))));
            }
        }
        var byPath = new LinkedHashMap<String, DeviceNode>();
        nodes.forEach(node -> byPath.put(node.path(), node));
        return byPath;
    }

    /** The node through which a workload uses a device on {@code nvidia} or on a VFIO driver. */
    static String gpuPath(Device gpu) {
        return gpu.isOn(Kind.VFIO) ? "/dev/vfio/" + gpu.function.iommuGroup() : "/dev/nvidia" + gpu.minor;
    }

    static String switchPath(Device nvSwitch) {
        return "/dev/nvidia-nvswitch" + nvSwitch.minor;
    }

    static List<String> drmNames(Device gpu) {
        return List.of("card" + gpu.minor, "renderD" + (128 + gpu.minor));
    }

    /** A sound card's nodes disappear when its unbind begins, although the unbind then waits for their users. */
    static List<String> soundNames(Device audio) {
        return audio.unbinding ? List.of() : List.of("controlC" + audio.minor, "pcmC" + audio.minor + "D3p");
    }

    private static DeviceNode vfioGroup(PciBus bus, Device member) {
        int group = member.function.iommuGroup();
        var gpus = bus.group(group).stream()
                .filter(device -> device.isOn(Kind.VFIO)
                        && (device.function.isGpu()
                                || device.function.isNvSwitch()
                                || device.function.isSwitchBridge()))
                .toList();
        var modules = new ArrayList<>(List.of("vfio"));
        gpus.forEach(gpu -> modules.add(moduleOf(gpu)));
        return new DeviceNode(gpuPath(member), modules, gpus, OptionalInt.of(group));
    }

    private static DeviceNode of(String path, String module, Device... devices) {
        return new DeviceNode(path, List.of(module), List.of(devices), OptionalInt.empty());
    }

    private static String moduleOf(Device bound) {
        return Objects.requireNonNull(bound.driver).module();
    }
}
