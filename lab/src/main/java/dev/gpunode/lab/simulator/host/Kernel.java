package dev.gpunode.lab.simulator.host;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.gpunode.core.input.BadInputException;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * One boot of a machine: its state, and its answer to each request. It does no I/O, starts no thread and is not
 * thread-safe. A reboot creates a new instance.
 */
public final class Kernel {
    final UUID bootId;
    final Hardware hardware;
    final Console console;
    final PciBus bus;
    final HotPlug hotPlug;
    final Modules modules;
    final Processes processes;
    final Sriov sriov;
    final Vgpus vgpus;
    final Mounts mounts = new Mounts();
    final Machine machine;
    final KernelLog log = new KernelLog();
    final DeviceHealth health;
    private final Services services;
    private final Waits waits = new Waits();
    String firmwarePath = "";

    /** Init has been asked for a reboot, and is shutting the host down. */
    boolean shuttingDown;

    public Kernel(Machine machine, UUID bootId) {
        this.machine = machine;
        this.bootId = bootId;
        hardware = machine.hardware();
        console = new Console(hardware.console());
        health = new DeviceHealth(machine, log);
        bus = new PciBus(hardware.iommu(), machine, console, waits, health);
        hotPlug = new HotPlug(hardware, machine, bus);
        modules = new Modules(hardware, bus, console, health);
        processes = new Processes(bus, modules, machine);
        sriov = new Sriov(bus, modules, machine);
        vgpus = new Vgpus(bus, modules, waits);
        services = new Services(hardware, machine, processes);
        hotPlug.discover(hardware.functions());
        modules.boot();
        services.boot();
    }

    /** The answer is complete on return, unless the request blocks. The call that unblocks the request then completes it. */
    public CompletableFuture<Outcome> submit(Request request) {
        var answer = request instanceof Request.Write write ? write(write) : completedFuture(run(request));
        waits.wake();
        return answer;
    }

    /** The host's files now. */
    public Tree tree() {
        var tree = new Tree();
        var nodes = DeviceNode.all(bus, modules).keySet();
        nodes.forEach(node -> tree.file(node.substring(1), ""));
        modules.createdNodes().forEach(node -> tree.file(node.substring(1), ""));
        tree.directory("dev/char");
        InstalledFiles.render(tree, hardware, modules);
        new Sysfs(tree, this).render();
        new VgpuFiles(tree, this).render(bus.devices());
        new Procfs(tree, this).render(nodes);
        return tree;
    }

    public HostSummary summary(int writes) {
        Map<String, @Nullable String> cards = new TreeMap<>();
        Map<String, @Nullable String> others = new TreeMap<>();
        var types = new TreeMap<String, List<String>>();
        var profiles = new TreeMap<String, List<String>>();
        var functions = new TreeMap<String, Integer>();
        var migModes = new TreeMap<String, Boolean>();
        for (var device : bus.devices()) {
            if (device.isVirtual()) {
                continue;
            }
            var drivers = device.function.vendor() == PciFunction.NVIDIA ? cards : others;
            drivers.put(
                    device.address(), device.linkedDriver().map(PciDriver::name).orElse(null));
            if (device.function.isGpu()) {
                types.put(
                        device.address(),
                        device.vgpus.stream()
                                .map(vgpu -> vgpu.type.shortName())
                                .sorted()
                                .toList());
                profiles.put(
                        device.address(),
                        device.computeInstances().stream()
                                .map(instance -> instance.profile.name())
                                .sorted()
                                .toList());
                functions.put(device.address(), bus.functionsOf(device).size());
                migModes.put(device.address(), device.migOn);
            }
        }
        var resets = new TreeMap<String, Integer>();
        hardware.functions().stream()
                .filter(PciFunction::isGpu)
                .forEach(gpu -> resets.put(gpu.address(), machine.resetsOf(gpu.address())));
        var broken = new TreeMap<String, Cure>();
        machine.defects().forEach((address, defect) -> broken.put(address, defect.cure()));
        var version = modules.loadedVersion().orElse(null);
        var loaded = modules.loaded().stream().map(KernelModule::name).toList();
        var parameters = new TreeMap<String, Map<String, String>>();
        modules.options().parameters().keySet().stream()
                .filter(modules::isLoaded)
                .forEach(name -> parameters.put(name, modules.parametersOf(name)));
        return new HostSummary(
                cards,
                others,
                types,
                profiles,
                functions,
                migModes,
                version,
                mounts.points(),
                firmwarePath,
                writes,
                services.running(),
                loaded,
                parameters,
                modules.options().files(),
                exclusiveGpus(),
                bootId.toString(),
                resets,
                broken);
    }

    List<String> exclusiveGpus() {
        return bus.devices().stream()
                .filter(device -> device.exclusive)
                .map(Device::address)
                .sorted()
                .toList();
    }

    void setExclusive(boolean exclusive) {
        bus.workingGpus().stream()
                .filter(gpu -> gpu.isOn(PciDriver.Kind.NVIDIA))
                .forEach(gpu -> gpu.exclusive = exclusive);
    }

    public int startProcess(HostProcess process) {
        int pid = processes.start(process);
        process.unit().ifPresent(unit -> machine.installUnit(unit, process));
        return pid;
    }

    public void endProcess(int pid) {
        processes.end(pid);
        waits.wake();
    }

    public List<String> gpuDeviceNodes() {
        return processes.gpuNodes(PciDriver.Kind.NVIDIA, PciDriver.Kind.VFIO);
    }

    public List<Allocatable> allocatables() {
        return Allocatable.all(bus);
    }

    List<Allocatable> otherFunctionsOnVfio() {
        return OtherFunctions.onVfio(bus);
    }

    public void detach(String address) {
        hotPlug.detach(address);
    }

    public void attach(String address) {
        hotPlug.attach(address);
    }

    public void dropOffBus(String address) {
        hardware.card(attached(address).address())
                .forEach(function -> bus.device(function.address()).ifPresent(device -> device.fallenOff = true));
    }

    /** Logs the Xid, and breaks the GPU until it gets that cure. The GPU need not be on {@code nvidia}. */
    public void xid(Xid xid, Cure cure) {
        var gpu = attached(hardware.gpu(xid.address()).address());
        health.breakGpu(gpu, new Defect(xid, cure));
        if (gpu.fallenOff) {
            dropOffBus(gpu.address());
        }
    }

    /** Ends any defect of the GPU. One that is off the bus returns only with a reboot. */
    public void service(String address) {
        machine.cure(hardware.gpu(address).address(), Cure.SERVICE);
    }

    public void addPcieErrors(String address, PcieError kind, int count) {
        health.addPcieErrors(attached(address).address(), kind, count);
    }

    public void setLinkWidth(String address, int lanes) {
        health.setLinkWidth(attached(address).address(), lanes);
    }

    private Device attached(String address) {
        return bus.device(address)
                .orElseThrow(() ->
                        new BadInputException("No device is at '%s'. Name a GPU that is attached".formatted(address)));
    }

    public void stickUnloading(String module) {
        modules.stickUnloading(module);
    }

    boolean isLost(Device device) {
        return device.fallenOff || machine.isDetached(device.address());
    }

    void close(int pid, Predicate<Device> chosen) {
        processes.close(pid, chosen);
        waits.wake();
    }

    private Outcome run(Request request) {
        if (request instanceof Request.LoadModule load) {
            return modules.load(load.name());
        } else if (request instanceof Request.UnloadModule unload) {
            return modules.unload(unload.name());
        } else if (request instanceof Request.StartUnit start) {
            return Outcome.of(services.start(start.unit()));
        } else if (request instanceof Request.StopUnit stop) {
            return Outcome.of(services.stop(stop.unit()));
        } else if (request instanceof Request.MakeNode node) {
            return Outcome.of(makeNode(node));
        } else if (request instanceof Request.Kill kill) {
            return Outcome.of(kill(kill.pid()));
        } else if (request instanceof Request.Reboot) {
            shuttingDown |= machine.rebootOutcome() != RebootOutcome.IGNORED;
            return Outcome.OK;
        } else if (request instanceof Request.MakeSlaves slaves) {
            return Outcome.of(mounts.makeSlaves(slaves.path()));
        } else if (request instanceof Request.Unmount unmount) {
            return Outcome.of(mounts.detach(unmount.path()));
        } else if (request instanceof Request.Smi smi) {
            return hasSmi(smi.inContainer()) ? new NvidiaSmi(this).run(smi.arguments()) : Outcome.of(Errno.ENOENT);
        } else if (request instanceof Request.SriovManage manage) {
            return hasSriovManage(manage.inContainer())
                    ? sriov.manage(manage.enable(), manage.address())
                    : Outcome.of(Errno.ENOENT);
        }
        throw new IllegalArgumentException("A kernel alone cannot answer " + request);
    }

    /** Linux would make a node with wrong numbers too, and it would lead to no GPU. A simulated node has only its name. */
    private Errno makeNode(Request.MakeNode node) {
        int minor = switch (node.path()) {
            case "/dev/nvidia-uvm" -> 0;
            case "/dev/nvidia-uvm-tools" -> 1;
            case "/dev/nvidia-modeset" -> 254;
            default -> -1;
        };
        if (node.minor() != minor
                || node.major() != (node.path().contains("uvm") ? Procfs.UVM_MAJOR : Procfs.NVIDIA_MAJOR)) {
            return Errno.EINVAL;
        }
        return modules.createdNodes().add(node.path()) ? Errno.OK : Errno.EEXIST;
    }

    /** Process 1 ignores the signal. */
    private Errno kill(int pid) {
        if (!processes.isRunning(pid)) {
            return Errno.ESRCH;
        }
        if (pid != 1) {
            processes.end(pid);
        }
        return Errno.OK;
    }

    private boolean hasSmi(boolean inContainer) {
        return inContainer
                ? mounts.isMountPoint(Mounts.DRIVER_ROOT)
                : hardware.gpuDriver().isNvidias();
    }

    private boolean hasSriovManage(boolean inContainer) {
        return inContainer
                ? hasSmi(true) && modules.isLoaded(KernelModule.VGPU_VFIO)
                : hardware.gpuDriver() == Hardware.GpuDriver.VGPU_MANAGER;
    }

    /** The part of the tree that most writes need. It is much faster to build than the whole tree. */
    private Tree treeAround(String path) {
        var tree = new Tree();
        var named = bus.devices().stream()
                .filter(device -> path.contains(device.address())
                        || (path.contains("/mdev/") && !Vgpus.on(device).isEmpty()))
                .toList();
        if (path.startsWith("/proc/")) {
            named.stream().filter(bus.on(PciDriver.Kind.NVIDIA)::contains).forEach(new Procfs(tree, this)::gpu);
        } else {
            new Sysfs(tree, this).renderAround(path, named);
            new VgpuFiles(tree, this).render(named);
        }
        return tree;
    }

    private CompletableFuture<Outcome> write(Request.Write write) {
        var near = treeAround(write.path());
        var tree = near.resolve(write.path()).flatMap(near::store).isPresent() ? near : tree();
        var path = tree.resolve(write.path());
        var store = path.flatMap(tree::store);
        if (store.isPresent()) {
            // An empty write never reaches the attribute.
            return write.value().isEmpty()
                    ? completedFuture(Outcome.OK)
                    : store.get().apply(write.value()).thenApply(Outcome::of);
        }
        if (path.isPresent()) {
            boolean directory = tree.entries().get(path.get()) instanceof Tree.Directory;
            return completedFuture(Outcome.notOpened(directory ? Errno.EISDIR : Errno.EACCES));
        }
        // Writers open with O_CREAT, and sysfs refuses to create a file.
        boolean inSysfs = tree.resolve(Tree.parent(write.path()))
                .filter(directory -> directory.startsWith("sys"))
                .isPresent();
        return completedFuture(Outcome.notOpened(inSysfs ? Errno.EACCES : Errno.ENOENT));
    }
}
