package dev.gpunode.lab.simulator.host;

import dev.gpunode.lab.simulator.host.PciDriver.Kind;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** The running processes, and the references that their open files hold. */
final class Processes {
    record Running(int pid, HostProcess process, List<DeviceNode> nodes) {}

    static final String PERSISTENCED = "nvidia-persistenced";

    private final Map<Integer, Running> running = new TreeMap<>();
    private final PciBus bus;
    private final Modules modules;
    private final Machine machine;

    Processes(PciBus bus, Modules modules, Machine machine) {
        this.bus = bus;
        this.modules = modules;
        this.machine = machine;
        running.put(1, new Running(1, new HostProcess("systemd", "/init.scope", List.of(), List.of()), List.of()));
    }

    Collection<Running> all() {
        return running.values();
    }

    /** Opens all of the process's nodes or none. */
    int start(HostProcess process) {
        var existing = DeviceNode.all(bus, modules);
        var nodes =
                process.nodes().stream().map(path -> openable(path, existing)).toList();
        nodes.forEach(node -> count(node, 1));
        nodes.forEach(node -> node.vfioGroup().ifPresent(bus::claim));
        int pid = machine.nextPid();
        running.put(pid, new Running(pid, process, nodes));
        return pid;
    }

    void end(int pid) {
        var ended = running.remove(pid);
        if (ended != null) {
            ended.nodes().forEach(node -> count(node, -1));
            ended.nodes().forEach(node -> node.vfioGroup().ifPresent(bus::unclaim));
        }
    }

    /** Replaces the process's program. */
    void exec(int pid, String command) {
        running.computeIfPresent(
                pid,
                (same, old) -> new Running(
                        pid,
                        new HostProcess(
                                command,
                                old.process().cgroup(),
                                old.process().open(),
                                old.process().mapped()),
                        old.nodes()));
    }

    /** What Fabric Manager opens. Empty where it would exit: with no switches, no GPU, or a switch that the host does not drive. */
    Optional<List<String>> fabricNodes() {
        var switches = bus.devices().stream()
                .filter(device -> device.function.isNvSwitch() || device.function.isSwitchBridge())
                .toList();
        var gpus = gpuNodes(Kind.NVIDIA);
        if (switches.isEmpty() || gpus.isEmpty() || !switches.stream().allMatch(device -> device.isOn(Kind.OTHER))) {
            return Optional.empty();
        }
        return Optional.of(Stream.concat(
                        Stream.of("/dev/nvidiactl"),
                        switches.stream()
                                .filter(device -> device.function.isNvSwitch())
                                .map(DeviceNode::switchPath))
                .toList());
    }

    boolean isRunning(int pid) {
        return running.containsKey(pid);
    }

    /** In clock ticks since boot. */
    static long startTime(int pid) {
        return 10L * pid;
    }

    boolean holds(int pid, Predicate<Device> chosen) {
        var process = running.get(pid);
        return process != null
                && process.nodes().stream()
                        .anyMatch(node -> node.devices().stream().anyMatch(chosen));
    }

    /** The process closes the chosen devices and keeps the rest. */
    void close(int pid, Predicate<Device> chosen) {
        var process = running.get(pid);
        if (process != null) {
            var kept = new ArrayList<>(process.nodes());
            kept.removeIf(node -> node.devices().stream().anyMatch(chosen));
            process.nodes().stream().filter(node -> !kept.contains(node)).forEach(node -> {
                count(node, -1);
                node.vfioGroup().ifPresent(bus::unclaim);
            });
            running.put(pid, new Running(pid, process.process(), kept));
        }
    }

    /** Makes the persistence daemon open or close the GPU. */
    void setPersistent(Device gpu, boolean on) {
        for (var daemon : List.copyOf(all())) {
            if (daemon.process().command().equals(PERSISTENCED)) {
                close(daemon.pid(), gpu::equals);
                if (on) {
                    open(daemon.pid(), DeviceNode.gpuPath(gpu));
                }
            }
        }
    }

    boolean isPersistent(Device gpu) {
        return all().stream()
                .anyMatch(each -> each.process().command().equals(PERSISTENCED) && holds(each.pid(), gpu::equals));
    }

    boolean runsFabricManager() {
        return all().stream().anyMatch(each -> each.process().command().equals("nv-fabricmanager"));
    }

    private void open(int pid, String path) {
        var node = openable(path, DeviceNode.all(bus, modules));
        running.computeIfPresent(pid, (same, old) -> {
            count(node, 1);
            var process = old.process();
            var paths = Stream.concat(process.open().stream(), Stream.of(path))
                    .distinct()
                    .toList();
            return new Running(
                    pid,
                    new HostProcess(process.command(), process.cgroup(), paths, process.mapped()),
                    Stream.concat(old.nodes().stream(), Stream.of(node)).toList());
        });
    }

    /** Whether a process other than the persistence daemon has the GPU. */
    boolean hasClient(Device gpu) {
        return all().stream()
                .anyMatch(each -> !each.process().command().equals(PERSISTENCED) && holds(each.pid(), gpu::equals));
    }

    boolean isOpen(String path) {
        return all().stream()
                .flatMap(each -> each.nodes().stream())
                .anyMatch(node -> node.path().equals(path));
    }

    List<Gpu> gpus() {
        return bus.workingGpus().stream()
                .map(gpu -> new Gpu(gpu.address(), gpu.function.device(), DeviceNode.gpuPath(gpu), gpu.isOn(Kind.VFIO)))
                .toList();
    }

    /** The nodes of the working GPUs on drivers of these kinds. */
    List<String> gpuNodes(Kind... kinds) {
        return bus.workingGpus().stream()
                .filter(gpu -> Stream.of(kinds).anyMatch(gpu::isOn))
                .map(DeviceNode::gpuPath)
                .distinct()
                .sorted()
                .toList();
    }

    private DeviceNode openable(String path, Map<String, DeviceNode> existing) {
        var node = existing.get(path);
        if (node == null) {
            throw new OpenFailedException(path, Errno.ENOENT);
        }
        var claim = node.vfioGroup().isPresent() ? bus.mayClaim(node.vfioGroup().getAsInt()) : Errno.OK;
        if (claim != Errno.OK) {
            throw new OpenFailedException(path, claim);
        }
        if (!node.devices().stream().allMatch(Device::accepting)) {
            throw new OpenFailedException(path, Errno.ENODEV);
        }
        return node;
    }

    private void count(DeviceNode node, int change) {
        node.modules().forEach(module -> modules.addOpenFiles(module, change));
        node.devices().forEach(device -> device.users += change);
    }
}
