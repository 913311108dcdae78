package dev.gpunode.agent.host;

import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.core.host.DeviceFiles;
import dev.gpunode.core.host.DriverContainer;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.Nvidia;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Compares /dev with the devices that NVIDIA's modules have registered. */
record DeviceFileReader(HostFiles files) {
    private static final int MODESET_MINOR = 254;
    private static final int CONTROL_MINOR = 255;
    private static final String CAPABILITY = "nvidia-cap";

    DeviceFiles read(List<PciFunction> functions, DriverContainer container) {
        var gpus = functions.stream()
                .filter(function -> function.isGpu() && function.isOn(Nvidia.DRIVER))
                .toList();
        boolean onHost = container.mounts().isEmpty() && container.running() == DriverContainer.Running.NO;
        if (gpus.isEmpty() || !(onHost || container.up())) {
            return DeviceFiles.COMPLETE;
        }
        var majors = majors();
        // Drivers before 550 register under the second name.
        var major = Optional.ofNullable(majors.getOrDefault("nvidia", majors.get("nvidia-frontend")));
        if (major.isEmpty()) {
            return DeviceFiles.COMPLETE;
        }
        var root = onHost ? "" : ResolvedStack.MANAGED_DRIVER_ROOT;
        var nodes = new ArrayList<DeviceFiles.Node>();
        nodes.add(new DeviceFiles.Node(root + "/dev/nvidiactl", major.get(), CONTROL_MINOR));
        nodes.add(new DeviceFiles.Node(root + "/dev/nvidia-modeset", major.get(), MODESET_MINOR));
        gpus.stream()
                .map(PciFunction::nodes)
                .flatMap(Collection::stream)
                .filter(Nvidia::isGpuNode)
                .toList()
                .forEach(path -> nodes.add(new DeviceFiles.Node(root + path, major.get(), numberIn(path))));
        Optional.ofNullable(majors.get("nvidia-uvm")).ifPresent(uvm -> {
            nodes.add(new DeviceFiles.Node(root + "/dev/nvidia-uvm", uvm, 0));
            nodes.add(new DeviceFiles.Node(root + "/dev/nvidia-uvm-tools", uvm, 1));
        });
        Optional.ofNullable(majors.get("nvidia-caps")).ifPresent(caps -> nodes.addAll(capabilities(root, caps)));
        var present = nodes.stream()
                .filter(node -> files.exists(node.path().substring(1)))
                .toList();
        // In a driver container, nvidia-smi and the toolkit create the nodes.
        return new DeviceFiles(
                onHost && !files.exists("sys/module/" + Nvidia.UVM_MODULE),
                nodes.stream().filter(node -> onHost && !present.contains(node)).toList(),
                present.stream().filter(node -> !files.exists(node.link())).toList());
    }

    /** The nodes of MIG instances, which nvidia-smi creates along with each instance. */
    private List<DeviceFiles.Node> capabilities(String root, int major) {
        var directory = root + "/dev/nvidia-caps";
        return files.list(directory.substring(1)).stream()
                .filter(name -> name.matches(CAPABILITY + "[0-9]{1,6}"))
                .map(name -> new DeviceFiles.Node(directory + "/" + name, major, numberIn(name)))
                .toList();
    }

    private Map<String, Integer> majors() {
        return files.lines("proc/devices", line -> line.contains(Nvidia.DRIVER)).stream()
                .flatMap(List::stream)
                .map(line -> Stream.of(line.strip().split(" +", 2)).toList())
                .filter(fields -> fields.size() == 2)
                .collect(Collectors.toMap(
                        fields -> fields.get(1), fields -> files.number("proc/devices", fields.get(0)), Math::min));
    }

    private static int numberIn(String name) {
        return Integer.parseInt(name.replaceAll("[^0-9]", ""));
    }
}
