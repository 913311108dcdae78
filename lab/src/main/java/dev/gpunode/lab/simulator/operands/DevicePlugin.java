package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.host.Allocatable;
import dev.gpunode.lab.simulator.host.Privileged;
import dev.gpunode.lab.simulator.host.SimulatedHost;
import dev.gpunode.lab.simulator.kubelet.DeviceManager;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Either device plugin. It finds its devices as it starts, and from then on offers those of them that work. */
final class DevicePlugin implements OperandProgram {
    private final Privileged host;
    private final DeviceManager kubelet;
    private final Optional<NvmlClient> nvml;
    private final boolean lacksCdiSpec;
    private final Map<String, List<Allocatable>> found;

    DevicePlugin(SimulatedHost machine, OperandSpec spec, DeviceManager kubelet) {
        this(machine.privileged(), spec, kubelet, Optional.of(new NvmlClient(machine, spec, "nvidia-device-plugin")));
    }

    private DevicePlugin(Privileged host, OperandSpec spec, DeviceManager kubelet, Optional<NvmlClient> nvml) {
        this.host = host;
        this.kubelet = kubelet;
        this.nvml = nvml;
        // Without this node k8s-device-plugin skips the specification as empty (internal/cdi/cdi.go), and still offers
        // its GPUs.
        lacksCdiSpec = spec.env("DEVICE_LIST_STRATEGY").orElse("").contains("cdi") && !host.exists("/dev/nvidia-uvm");
        boolean reachesKubelet =
                spec.onHost("/var/lib/kubelet/device-plugins").equals(Optional.of(DeviceManager.PLUGIN_DIRECTORY));
        var strategy = spec.env("MIG_STRATEGY").orElse("none");
        var kinds = nvml.isEmpty()
                ? Set.of(Allocatable.Kind.PASSTHROUGH, Allocatable.Kind.MDEV)
                : Set.of(
                        Allocatable.Kind.GPU,
                        strategy.equals("none") ? Allocatable.Kind.GPU_IN_MIG_MODE : Allocatable.Kind.MIG_DEVICE);
        var devices = present().stream()
                .filter(device -> reachesKubelet && kinds.contains(device.kind()))
                .toList();
        boolean single = strategy.equals("single");
        if (single && devices.stream().map(Allocatable::resource).distinct().count() > 1) {
            nvml.ifPresent(NvmlClient::exit);
            throw new Crash("Invalid MIG configuration: the strategy single needs one profile on every GPU");
        }
        found = devices.stream()
                .collect(Collectors.groupingBy(device -> single ? DeviceManager.GPU : device.resource()));
    }

    private List<Allocatable> present() {
        return nvml.isPresent()
                ? host.allocatables()
                : Stream.concat(host.allocatables().stream(), host.otherFunctionsOnVfio().stream())
                        .toList();
    }

    /** It opens no device. */
    static DevicePlugin forVirtualMachines(SimulatedHost machine, OperandSpec spec, DeviceManager kubelet) {
        return new DevicePlugin(machine.privileged(), spec, kubelet, Optional.empty());
    }

    @Override
    public boolean advance() {
        nvml.ifPresent(NvmlClient::advance);
        var working = present();
        found.forEach((resource, devices) -> kubelet.offer(
                resource,
                working.stream()
                        .filter(device -> devices.stream().anyMatch(device::is))
                        .toList()));
        return !lacksCdiSpec;
    }

    @Override
    public void exit() {
        found.keySet().forEach(resource -> kubelet.offer(resource, List.of()));
        nvml.ifPresent(NvmlClient::exit);
    }
}
