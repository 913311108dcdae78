package dev.gpunode.agent.host;

import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.core.host.DeviceFiles;
import dev.gpunode.core.host.DriverContainer;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.Nvidia;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Compares /dev with the devices that NVIDIA's modules have registered. */
record DeviceFileReader(HostFiles files) {
    private static final int MODESET_MINOR = 254;
    private static final int CONTROL_MINOR = 255;

    DeviceFiles read(List<PciFunction> functions, DriverContainer container) {
        var gpus = functions.stream()
                .filter(f -> f.isGpu() && f.isOn(Nvidia.DRIVER))
                .toList();
        boolean onHost = container.mounts().isEmpty() && container.running() == DriverContainer.Running.NO;
        var majors = gpus.isEmpty() || !(onHost || container.up()) ? Map.<String, Integer>of() : majors();
        // Drivers before 550 register under the second name.
        var major = majors.getOrDefault("nvidia", majors.get("nvidia-frontend"));
        if (major == null) {
            return DeviceFiles.COMPLETE;
        }
        var root = onHost ? "" : ResolvedStack.MANAGED_DRIVER_ROOT;
        var nodes = new ArrayList<DeviceFiles.Node>();
        nodes.add(new DeviceFiles.Node(root + "/dev/nvidiactl", major, CONTROL_MINOR));
        nodes.add(new DeviceFiles.Node(root + "/dev/nvidia-modeset", major, MODESET_MINOR));
        var gpuNodes = gpus.stream().flatMap(gpu -> gpu.nodes().stream()).filter(Nvidia::isGpuNode);
        gpuNodes.forEach(path -> nodes.add(numbered(root + path, major)));
        var uvm = majors.get("nvidia-uvm");
        if (uvm != null) {
            nodes.add(new DeviceFiles.Node(root + "/dev/nvidia-uvm", uvm, 0));
            nodes.add(new DeviceFiles.Node(root + "/dev/nvidia-uvm-tools", uvm, 1));
        }
        var capabilities = majors.get("nvidia-caps");
        if (capabilities != null) {
            // nvidia-smi creates these nodes together with each MIG instance.
            files.children((root + "/dev/nvidia-caps").substring(1))
                    .filter(path -> path.matches(".*/nvidia-cap[0-9]{1,6}"))
                    .forEach(path -> nodes.add(numbered("/" + path, capabilities)));
        }
        var present = nodes.stream()
                .filter(node -> files.exists(node.path().substring(1)))
                .toList();
        // In a driver container, nvidia-smi and the toolkit create the nodes.
        return new DeviceFiles(
                onHost && !files.exists("sys/module/" + Nvidia.UVM_MODULE),
                nodes.stream().filter(node -> onHost && !present.contains(node)).toList(),
                present.stream().filter(node -> !files.exists(node.link())).toList());
    }

    private Map<String, Integer> majors() {
        var majors = new HashMap<String, Integer>();
        files.grep("proc/devices", line -> line.contains(Nvidia.DRIVER))
                .map(line -> line.strip().split(" +", 2))
                .filter(fields -> fields.length == 2)
                .forEach(fields -> majors.merge(fields[1], files.number("proc/devices", fields[0]), Math::min));
        return majors;
    }

    /** The minor number of such a node is the number in its name. */
    private static DeviceFiles.Node numbered(String path, int major) {
        return new DeviceFiles.Node(path, major, Integer.parseInt(path.replaceAll("[^0-9]", "")));
    }
}
