package dev.gpunode.lab.simulator.host;

import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;

/**
 * What the kubelet and privileged containers do to a host. None of it is a {@link Request}, so none is counted, hooked or
 * delayed. Paths are as the host sees them. Thread-safe.
 */
public final class Privileged implements ContainerHost {
    /** The agent leaves this file when gpunode is uninstalled and the operands stay. */
    public static final String UNATTENDED = "/var/lib/gpunode/unattended";

    private interface FileWork<T> {
        T on(Path file) throws IOException;
    }

    private final SimulatedHost host;

    Privileged(SimulatedHost host) {
        this.host = host;
    }

    @Override
    public OperatingSystem os() {
        return host.look(kernel -> kernel.hardware.os());
    }

    @Override
    public List<Gpu> gpus() {
        return host.look(kernel -> kernel.processes.gpus());
    }

    @Override
    public List<NvmlDevice> nvmlDevices() {
        return host.look(NvmlDevice::all);
    }

    @Override
    public List<Xid> xids() {
        return host.look(kernel -> kernel.health.xids());
    }

    @Override
    public List<Allocatable> allocatables() {
        return host.look(Kernel::allocatables);
    }

    @Override
    public List<Allocatable> otherFunctionsOnVfio() {
        return host.look(Kernel::otherFunctionsOnVfio);
    }

    @Override
    public void exec(int pid, String command) {
        host.change(kernel -> kernel.processes.exec(pid, command));
    }

    @Override
    public Optional<List<String>> fabricNodes() {
        return host.look(kernel -> kernel.processes.fabricNodes());
    }

    @Override
    public boolean isRunning(int pid) {
        return host.look(kernel -> kernel.processes.isRunning(pid));
    }

    @Override
    public void closeLostGpus(int pid) {
        if (host.look(kernel -> kernel.processes.holds(pid, kernel::isLost))) {
            host.change(kernel -> kernel.close(pid, kernel::isLost));
        }
    }

    @Override
    public boolean isLoaded(String module) {
        return host.look(kernel -> kernel.modules.isLoaded(module));
    }

    @Override
    public Errno insertDriver(String version, DriverOptions options) {
        return host.apply(kernel -> kernel.modules.insertDriver(KernelModule.nvidia(), version, options));
    }

    @Override
    public Errno insertVgpuManager(String version, DriverOptions options) {
        return host.apply(kernel -> kernel.modules.insertDriver(KernelModule.vgpuManager(), version, options));
    }

    @Override
    public boolean manageFunctions(boolean enable, boolean guarded) {
        return host.apply(kernel -> {
            kernel.sriov.manageEvery(enable, guarded);
            return kernel.bus.on(PciDriver.Kind.NVIDIA).stream()
                    .allMatch(gpu -> kernel.bus.functionsOf(gpu).size() == (enable ? gpu.totalFunctions() : 0));
        });
    }

    @Override
    public Duration functionDelay() {
        return host.look(kernel -> kernel.machine.functionDelay());
    }

    @Override
    public String bootId() {
        return host.look(kernel -> kernel.bootId.toString());
    }

    @Override
    public Optional<RuntimeHandlers> containerRuntime() {
        return Optional.of(new RuntimeHandlers(this));
    }

    @Override
    public int start(int preferredPid, String podUid, String command, List<String> deviceNodes) {
        return host.startProcess(HostProcess.inPod(podUid, command, deviceNodes.toArray(String[]::new)));
    }

    @Override
    public void end(int pid) {
        host.endProcess(pid);
    }

    @Override
    public boolean wasKilled(int pid) {
        return !isRunning(pid);
    }

    @Override
    public Optional<String> driverVersion() {
        return host.look(kernel -> kernel.modules.loadedVersion());
    }

    @Override
    public boolean hasConnectX() {
        return host.look(kernel -> kernel.hardware.hasConnectX());
    }

    @Override
    public void setExclusive(boolean exclusive) {
        host.change(kernel -> kernel.setExclusive(exclusive));
    }

    @Override
    public boolean hasExclusiveGpu() {
        return host.look(kernel -> !kernel.exclusiveGpus().isEmpty());
    }

    @Override
    public Errno insertGpuDirect(GpuDirectModule module) {
        return host.apply(kernel -> kernel.modules.insertGpuDirect(module));
    }

    @Override
    public Errno removeGpuDirect(GpuDirectModule module) {
        return host.apply(kernel -> kernel.modules.unload(module.moduleName()).errno());
    }

    @Override
    public boolean hasUvmDevice() {
        return exists("/dev/nvidia-uvm");
    }

    @Override
    public Duration buildTime() {
        return host.buildTime();
    }

    @Override
    public void defaultFirmwarePath(String path) {
        if (firmwarePath().isBlank()) {
            setFirmwarePath(path);
        }
    }

    @Override
    public boolean hasDriverRoot() {
        return host.look(kernel -> kernel.mounts.isMountPoint(DRIVER_ROOT));
    }

    @Override
    public boolean isUnattended() {
        return exists(UNATTENDED);
    }

    /** Inserts a module that uses {@code nvidia}'s symbols and serves {@code /dev/NAME}. */
    public Errno insertDependentModule(String name) {
        return host.apply(
                kernel -> kernel.modules.insert(KernelModule.dependent(name)).errno());
    }

    @Override
    public boolean removeDriver() {
        return host.apply(kernel -> kernel.modules.removeDriver());
    }

    public String firmwarePath() {
        return host.look(kernel -> kernel.firmwarePath);
    }

    public void setFirmwarePath(String path) {
        host.change(kernel -> kernel.firmwarePath = path);
    }

    @Override
    public void mountDriverRoot() {
        host.change(kernel -> kernel.mounts.bindContainerRoot(DRIVER_ROOT));
    }

    @Override
    public void unmount(String path) {
        host.change(kernel -> {
            kernel.mounts.makeSlaves(path);
            kernel.mounts.detach(path);
        });
    }

    @Override
    public boolean exists(String path) {
        return onFile(path, Files::exists);
    }

    @Override
    public Optional<String> read(String path) {
        return onFile(path, file -> {
            try {
                return Optional.of(Files.readString(file));
            } catch (NoSuchFileException absent) {
                return Optional.empty();
            }
        });
    }

    /** The names in a directory, sorted. */
    public List<String> list(String path) {
        return onFile(path, directory -> {
            try (var entries = Files.list(directory)) {
                return entries.map(entry -> String.valueOf(entry.getFileName()))
                        .sorted()
                        .toList();
            } catch (NoSuchFileException absent) {
                return List.of();
            }
        });
    }

    @Override
    public void write(String path, String text) {
        onFile(path, file -> {
            Files.createDirectories(file.getParent());
            return Files.move(
                    Files.writeString(host.root().resolveSibling("scratch/written"), text), file, ATOMIC_MOVE);
        });
    }

    @Override
    public void createDirectory(String path) {
        onFile(path, Files::createDirectories);
    }

    @Override
    public boolean delete(String path) {
        return onFile(path, Files::deleteIfExists);
    }

    /** Paths come from pod specs, so {@code ..} stops at the root, as it does on a host. */
    private <T> T onFile(String path, FileWork<T> work) {
        var file = Path.of(host.root() + Path.of("/", path).normalize().toString());
        return host.look(kernel -> {
            try {
                return work.on(file);
            } catch (IOException e) {
                throw new UncheckedIOException("Cannot use " + file, e);
            }
        });
    }
}
