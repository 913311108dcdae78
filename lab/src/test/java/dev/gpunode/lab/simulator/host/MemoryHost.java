package dev.gpunode.lab.simulator.host;

import static dev.gpunode.lab.simulator.host.Fingerprint.mix;

import dev.gpunode.core.input.BadInputException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** A {@link Kernel} and a disk, both in memory. No program runs and no real file is touched. Not thread-safe. */
public final class MemoryHost implements SimplifiedHost {
    /** This directory does not exist. It only appears in command lines. */
    public static final Path ROOT = Path.of("/nonexistent/simulated-host");

    /** Building a process's cgroup path is slow, and every run starts the same processes. */
    private static final Map<ProcessKey, HostProcess> PROCESSES = new ConcurrentHashMap<>();

    private record ProcessKey(String podUid, String command, List<String> deviceNodes) {}

    private final Machine machine;
    private final long hardware;
    private final NavigableMap<String, String> files = new TreeMap<>();
    private final Runnable onChange;
    private Kernel kernel;
    private int boots;
    private String bootId;
    private int changes;
    private int kernelChanges;
    private long state;
    private Tree tree;
    private List<Gpu> gpus;
    private List<Allocatable> allocatables;

    /** How a command ended. */
    public record Ended(int status, String output) {}

    public MemoryHost(Hardware hardware, Runnable onChange) {
        this.machine = new Machine(hardware);
        this.hardware = hardware.hashCode();
        this.onChange = onChange;
        boot();
    }

    public void reboot() {
        files.keySet().removeIf(path -> path.startsWith("run/") || path.startsWith("dev/"));
        boot();
        changed();
    }

    private void boot() {
        machine.continuePidsAt(1000);
        kernel = new Kernel(machine, new UUID(0, ++boots));
        bootId = kernel.bootId.toString();
    }

    @Override
    public String bootId() {
        return bootId;
    }

    /** Grows with every change of the kernel or the disk. */
    public int changes() {
        return changes;
    }

    /** Equal for two hosts whose PCI buses are in the same state. */
    public long deviceState() {
        if (state == 0) {
            state = mix(hardware, Fingerprint.ofDevices(kernel));
            for (var device : kernel.bus.devices()) {
                // A sum, as a hot-plug changes the order.
                state += machine.storedMigMode(device.address())
                        ? mix(1, device.address().hashCode())
                        : 0;
            }
        }
        return state;
    }

    public long hardwareState() {
        return hardware;
    }

    public long moduleState() {
        long hash = mix(hardware, kernel.modules.nvidiaVersion().hashCode());
        for (var module : kernel.modules.loaded()) {
            hash = mix(mix(hash, module.name().hashCode()), kernel.modules.openFiles(module.name()));
        }
        return hash;
    }

    public long mountState() {
        return mix(Fingerprint.of(kernel.mounts), kernel.firmwarePath.hashCode());
    }

    /** For each pid, a hash of the process and its open files. */
    public Map<Integer, Long> processStates() {
        return Fingerprint.ofProcesses(kernel);
    }

    public Tree tree() {
        if (tree == null) {
            tree = kernel.tree();
        }
        return tree;
    }

    /** The plain files that were written since the machine was made, by their paths under the root. */
    @Override
    public NavigableMap<String, String> files() {
        return files;
    }

    /** Null removes the file. Returns whether anything changed. */
    @Override
    public boolean put(String path, String text) {
        boolean differs = !Objects.equals(text, text == null ? files.remove(path) : files.put(path, text));
        if (differs) {
            changes++;
            onChange.run();
        }
        return differs;
    }

    /** Runs one of the agent's command lines, as the stand-in programs do. It ends later if the kernel blocks. */
    public CompletableFuture<Ended> run(List<String> line, String input) {
        if (line.get(0).equals("rm")) {
            put(ROOT.relativize(Path.of(line.get(line.size() - 1))).toString(), null);
            return CompletableFuture.completedFuture(new Ended(0, ""));
        }
        var answer = new ArrayList<CompletableFuture<Outcome>>();
        var ended = interpret(line, input, request -> {
            answer.add(submit(request));
            return answer.get(0).getNow(Outcome.OK);
        });
        return answer.isEmpty() || answer.get(0).isDone()
                ? CompletableFuture.completedFuture(ended)
                : answer.get(0).thenApply(outcome -> interpret(line, input, request -> outcome));
    }

    private static Ended interpret(List<String> line, String input, Function<Request, Outcome> host) {
        var exit = new Commands(ROOT, host).run(ROOT, line.get(0), line.subList(1, line.size()), input);
        return new Ended(exit.status(), exit.output() + exit.message());
    }

    private CompletableFuture<Outcome> submit(Request request) {
        if (request instanceof Request.RunScript script) {
            return CompletableFuture.completedFuture(renew(script.paths()));
        }
        machine.continuePidsAt(IntStream.iterate(1000, pid -> pid + 1)
                .filter(pid -> !isRunning(pid))
                .findFirst()
                .orElseThrow());
        return change(() -> kernel.submit(request));
    }

    /** Has the effect of the agent's script. The end-to-end tests run the script itself. */
    private Outcome renew(List<String> paths) {
        if (kernel.mounts.isMountPoint(paths.get(0))) {
            return Outcome.of(Errno.EBUSY);
        }
        put(paths.get(1).substring(1), null);
        if (!paths.get(2).isEmpty()) {
            put(paths.get(2).substring(1), "");
        }
        return Outcome.OK;
    }

    /** The caller picks the pid, so that equal histories give equal hosts. */
    public void start(int pid, HostProcess process) {
        machine.continuePidsAt(pid);
        kernel.startProcess(process);
        changed();
    }

    @Override
    public void end(int pid) {
        if (isRunning(pid)) {
            kernel.endProcess(pid);
            changed();
        }
    }

    @Override
    public void exec(int pid, String command) {
        kernel.processes.exec(pid, command);
        changed();
    }

    @Override
    public Optional<List<String>> fabricNodes() {
        return kernel.processes.fabricNodes();
    }

    @Override
    public boolean isRunning(int pid) {
        return kernel.processes.isRunning(pid);
    }

    @Override
    public void closeLostGpus(int pid) {
        if (kernel.processes.holds(pid, kernel::isLost)) {
            kernel.close(pid, kernel::isLost);
            changed();
        }
    }

    /** Grows with every change of the kernel. */
    public int kernelChanges() {
        return kernelChanges;
    }

    @Override
    public List<Gpu> gpus() {
        if (gpus == null) {
            gpus = kernel.processes.gpus();
        }
        return gpus;
    }

    public boolean hasPendingMigMode() {
        return kernel.bus.devices().stream()
                .anyMatch(device -> Mig.needsReset(device) && device.migOn != machine.storedMigMode(device.address()));
    }

    public HostSummary summary() {
        return kernel.summary(0);
    }

    @Override
    public boolean isLoaded(String module) {
        return kernel.modules.isLoaded(module);
    }

    @Override
    public boolean manageFunctions(boolean enable, boolean guarded) {
        kernel.sriov.manageEvery(enable, guarded);
        changed();
        return kernel.bus.on(PciDriver.Kind.NVIDIA).stream()
                .allMatch(gpu -> kernel.bus.functionsOf(gpu).size() == (enable ? gpu.totalFunctions() : 0));
    }

    @Override
    public List<Allocatable> allocatables() {
        if (allocatables == null) {
            allocatables = kernel.allocatables();
        }
        return allocatables;
    }

    /** The output of an nvidia-smi query. */
    public String ask(boolean inContainer, List<String> arguments) {
        return kernel.submit(new Request.Smi(inContainer, arguments)).join().details().stream()
                .map(line -> line + "\n")
                .collect(Collectors.joining());
    }

    @Override
    public boolean removeDriver() {
        return change(kernel.modules::removeDriver);
    }

    @Override
    public void defaultFirmwarePath(String path) {
        kernel.firmwarePath = kernel.firmwarePath.isBlank() ? path : kernel.firmwarePath;
        changed();
    }

    @Override
    public boolean hasDriverRoot() {
        return kernel.mounts.isMountPoint(Mounts.DRIVER_ROOT);
    }

    @Override
    public void mountDriverRoot() {
        kernel.mounts.bindContainerRoot(Mounts.DRIVER_ROOT);
        changed();
    }

    @Override
    public void unmount(String path) {
        kernel.mounts.makeSlaves(path);
        kernel.mounts.detach(path);
        changed();
    }

    @Override
    public int start(int preferredPid, String podUid, String command, List<String> deviceNodes) {
        start(
                preferredPid,
                PROCESSES.computeIfAbsent(
                        new ProcessKey(podUid, command, deviceNodes),
                        key -> HostProcess.inPod(podUid, command, deviceNodes.toArray(String[]::new))));
        return preferredPid;
    }

    @Override
    public Errno insertDriver(String version, DriverOptions options) {
        return change(() -> kernel.modules.insertDriver(KernelModule.nvidia(), version, options));
    }

    @Override
    public Errno insertVgpuManager(String version, DriverOptions options) {
        return change(() -> kernel.modules.insertDriver(KernelModule.vgpuManager(), version, options));
    }

    @Override
    public OperatingSystem os() {
        return kernel.hardware.os();
    }

    @Override
    public Optional<String> driverVersion() {
        return kernel.modules.loadedVersion();
    }

    @Override
    public boolean hasConnectX() {
        return kernel.hardware.hasConnectX();
    }

    @Override
    public void setExclusive(boolean exclusive) {
        kernel.setExclusive(exclusive);
        changed();
    }

    @Override
    public boolean hasExclusiveGpu() {
        return !kernel.exclusiveGpus().isEmpty();
    }

    @Override
    public Errno insertGpuDirect(GpuDirectModule module) {
        return change(() -> kernel.modules.insertGpuDirect(module));
    }

    @Override
    public Errno removeGpuDirect(GpuDirectModule module) {
        return change(() -> kernel.modules.unload(module.moduleName()).errno());
    }

    public void detach(String address) {
        kernel.detach(address);
        changed();
    }

    /** False while the card's removal still waits for a holder. */
    public boolean attach(String address) {
        try {
            kernel.attach(address);
            changed();
            return true;
        } catch (BadInputException stillLeaving) {
            return false;
        }
    }

    /** As {@link SimulatedHost#xid(String, int)}. The GPU must be attached. */
    public void xid(String address, int code) {
        xid(address, code, new Xid(address, code).usualCure());
    }

    public void xid(String address, int code, Cure cure) {
        kernel.xid(new Xid(address, code), cure);
        changed();
    }

    public void service(String address) {
        kernel.service(address);
        changed();
    }

    public void log(LogLine line) {
        kernel.log.add(line);
        changed();
    }

    public void addPcieErrors(String address, PcieError kind, int count) {
        kernel.addPcieErrors(address, kind, count);
        changed();
    }

    @Override
    public List<NvmlDevice> nvmlDevices() {
        return NvmlDevice.all(kernel);
    }

    @Override
    public List<Xid> xids() {
        return kernel.health.xids();
    }

    /** The records of this boot, as /dev/kmsg gives them. */
    public String kernelLog() {
        return kernel.log.textFrom(0);
    }

    /** Equal for two hosts with the same log, the same defects and the same PCIe errors. */
    public long healthState() {
        long hash = mix(kernelLog().hashCode(), kernel.health.describeLinks().hashCode());
        for (var defect : machine.defects().values()) {
            hash = mix(mix(hash, defect.xid().hashCode()), defect.cure().ordinal());
        }
        return hash;
    }

    /** Asks init for a reboot. The caller decides when {@link #reboot} follows. */
    public void requestReboot() {
        change(() -> kernel.submit(new Request.Reboot()).join());
    }

    public void setProbeResult(String driver, String address, Errno result) {
        machine.setProbeResult(driver, address, result);
    }

    private <T> T change(Supplier<T> change) {
        var result = change.get();
        changed();
        return result;
    }

    private void changed() {
        state = 0;
        kernelChanges++;
        tree = null;
        gpus = null;
        allocatables = null;
        changes++;
        onChange.run();
    }
}
