package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.host.Allocatable;
import dev.gpunode.lab.simulator.host.Allocatable.Kind;
import dev.gpunode.lab.simulator.host.Gpu;
import dev.gpunode.lab.simulator.kubelet.DeviceManager;
import dev.gpunode.lab.simulator.kubelet.Program;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Either device plugin. It discovers its devices once at its start, and then advertises those of them that work. */
final class DevicePlugin implements Program {
    private final SimulatedOperand operand;
    private final String name;
    private final Program process;
    private final Set<Kind> kinds;
    private final Function<Allocatable, String> resourceName;
    private final List<Allocatable> discovered;
    private final boolean lacksCdiSpec;
    private final XidWatch xids;
    private final Set<String> unhealthy = new HashSet<>();
    private PluginConfig config = PluginConfig.NONE;
    private boolean serving;

    private DevicePlugin(
            SimulatedOperand operand,
            String name,
            Program process,
            Set<Kind> kinds,
            Function<Allocatable, String> resourceName) {
        this.operand = operand;
        this.name = name;
        this.process = process;
        this.kinds = kinds;
        xids = new XidWatch(operand);
        this.resourceName = resourceName;
        var socketDirectory = operand.spec.onHost(DeviceManager.PLUGIN_DIRECTORY);
        discovered = socketDirectory.equals(Optional.of(DeviceManager.PLUGIN_DIRECTORY))
                ? working().filter(device -> kinds.contains(device.kind())).toList()
                : List.of();
        // Without /dev/nvidia-uvm, k8s-device-plugin writes no CDI specification (internal/cdi/cdi.go).
        // It still advertises its GPUs.
        lacksCdiSpec =
                operand.spec.env("DEVICE_LIST_STRATEGY").orElse("").contains("cdi") && !operand.host.hasUvmDevice();
    }

    static DevicePlugin forContainers(SimulatedOperand operand, int pid) {
        var strategy = operand.spec.env("MIG_STRATEGY").orElse("none");
        boolean single = strategy.equals("single");
        var config = PluginConfig.of(operand);
        if (config.usesMps() && strategy.equals("mixed")) {
            throw new Crash("using --mig-strategy=mixed is not supported with MPS");
        }
        if (config.usesMps() && operand.variable("MPS_ROOT").isEmpty()) {
            throw new Crash("using MPS requires --mps-root to be specified");
        }
        var plugin = new DevicePlugin(
                operand,
                "containers",
                DeviceHolder.nvmlClient(operand.host, pid, operand.podUid, "nvidia-device-plugin"),
                Set.of(Kind.GPU, strategy.equals("none") ? Kind.GPU_IN_MIG_MODE : Kind.MIG_DEVICE),
                single ? device -> Allocatable.GPU : Allocatable::resource);
        if (single
                && plugin.discovered.stream()
                                .map(Allocatable::resource)
                                .distinct()
                                .count()
                        > 1) {
            plugin.process.exit();
            throw new Crash("Invalid MIG configuration: the strategy single needs one profile on every GPU");
        }
        if (config.usesMps() && plugin.discovered.stream().anyMatch(device -> device.kind() == Kind.MIG_DEVICE)) {
            plugin.process.exit();
            throw new Crash("sharing using MPS is not supported for MIG devices");
        }
        plugin.share(config);
        return plugin;
    }

    /** This plugin opens no device. It does not advertise vGPUs on vendor-specific VFIO, which KubeVirt does itself. */
    static DevicePlugin forVirtualMachines(SimulatedOperand operand) {
        return new DevicePlugin(
                operand, "sandbox", Program.IDLE, Set.of(Kind.PASSTHROUGH, Kind.MDEV), Allocatable::resource);
    }

    @Override
    public boolean advance() {
        process.advance();
        checkHealth();
        var present = working().filter(device -> discovered.stream().anyMatch(device::is));
        // Until the MPS control daemon answers, the plugin keeps trying, and has no socket.
        serving = serving
                || !config.usesMps()
                || operand.spec
                        .onHost(MpsControlDaemon.pipeOf(config))
                        .flatMap(pipe -> MpsControlDaemon.behind(operand.host, pipe))
                        .isPresent();
        if (!serving) {
            return false;
        }
        var all = present.flatMap(this::replicasOf).toList();
        operand.devices.advertise(
                name,
                all.stream().filter(device -> !unhealthy.contains(device.id())).toList(),
                all.stream().filter(device -> unhealthy.contains(device.id())).toList(),
                device -> device.isReplica() ? device.resource() : resourceName.apply(device));
        return !lacksCdiSpec;
    }

    @Override
    public void exit() {
        operand.devices.advertise(name, List.of(), resourceName);
        process.exit();
    }

    /**
     * The plugin remembers one device for each GPU, so the other replicas and MIG devices stay advertised. Source: checkHealth in
     * internal/rm/health.go. The sandbox device plugin does not use NVML.
     */
    private void checkHealth() {
        for (var gpu : kinds.contains(Kind.GPU) ? xids.newlyUnhealthy() : List.<Gpu>of()) {
            discovered.stream()
                    .filter(device -> device.nodes().contains(gpu.node()))
                    .flatMap(this::replicasOf)
                    .findFirst()
                    .ifPresent(device -> unhealthy.add(device.id()));
        }
    }

    private void share(PluginConfig sharing) {
        config = sharing;
        var root = operand.variable("MPS_ROOT").filter(any -> sharing.usesMps());
        var terms = new HashMap<String, DeviceManager.Terms>();
        for (var resource : sharing.replicas().keySet()) {
            var advertised = sharing.advertisedName(resource);
            terms.put(
                    advertised,
                    new DeviceManager.Terms(sharing.oneEach(), root.map(path -> path + "/" + advertised + "/pipe")));
        }
        operand.devices.setTerms(terms);
    }

    /** Source: updateDeviceMapWithReplicas in internal/rm/device_map.go. */
    private Stream<Allocatable> replicasOf(Allocatable device) {
        var resource = resourceName.apply(device);
        int count = config.replicasOf(resource);
        return count == 1
                ? Stream.of(device)
                : IntStream.range(0, count).mapToObj(number -> device.replica(number, config.advertisedName(resource)));
    }

    private Stream<Allocatable> working() {
        var devices = operand.host.allocatables().stream();
        return kinds.contains(Kind.PASSTHROUGH)
                ? Stream.concat(devices, operand.host.otherFunctionsOnVfio().stream())
                : devices;
    }
}
