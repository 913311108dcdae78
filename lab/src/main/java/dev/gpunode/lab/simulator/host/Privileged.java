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
public final class Privileged {
    public static final String DRIVER_ROOT = Mounts.DRIVER_ROOT;

    private interface FileWork<T> {
        T on(Path file) throws IOException;
    }

    private final SimulatedHost host;

    Privileged(SimulatedHost host) {
        this.host = host;
    }

    public OperatingSystem os() {
        return host.look(kernel -> kernel.hardware.os());
    }

    /** In the order of their addresses. */
    public List<Gpu> gpus() {
        return host.look(kernel -> kernel.processes.gpus());
    }

    public List<Allocatable> allocatables() {
        return host.look(Kernel::allocatables);
    }

    /** The audio and other functions that the sandbox device plugin advertises beside the GPUs. */
    public List<Allocatable> otherFunctionsOnVfio() {
        return host.look(Kernel::otherFunctionsOnVfio);
    }

    /** How many times a card has been unplugged, over all boots. */
    public int detachments() {
        return host.look(kernel -> kernel.machine.detachments());
    }

    public void exec(int pid, String command) {
        host.change(kernel -> kernel.processes.exec(pid, command));
    }

    /** What Fabric Manager opens, or empty where it cannot run. */
    public Optional<List<String>> fabricNodes() {
        return host.look(kernel -> kernel.processes.fabricNodes());
    }

    public boolean isRunning(int pid) {
        return host.look(kernel -> kernel.processes.isRunning(pid));
    }

    /** Field 22 of {@code /proc/PID/stat}. */
    public long startTime(int pid) {
        return Processes.startTime(pid);
    }

    /** Has the process close the GPUs that were unplugged or fell off the bus, as NVML's clients do. */
    public void closeLostGpus(int pid) {
        if (host.look(kernel -> kernel.processes.holds(pid, kernel::isLost))) {
            host.change(kernel -> kernel.close(pid, kernel::isLost));
        }
    }

    public boolean isLoaded(String module) {
        return host.look(kernel -> kernel.modules.isLoaded(module));
    }

    /** Inserts NVIDIA's modules from outside {@code /lib/modules}, so that {@code modprobe} does not know them. */
    public Errno insertDriver(String version) {
        return host.apply(kernel -> kernel.modules.insertDriver(KernelModule.nvidia(), version));
    }

    /** The same for a vGPU manager's modules. */
    public Errno insertVgpuManager(String version) {
        return host.apply(kernel -> kernel.modules.insertDriver(KernelModule.vgpuManager(), version));
    }

    /** Runs {@code sriov-manage} for all GPUs, and says whether each then has all of its virtual functions, or none. */
    public boolean manageFunctions(boolean enable, boolean guarded) {
        return host.apply(kernel -> {
            kernel.sriov.manageEvery(enable, guarded);
            return kernel.bus.on(PciDriver.Kind.NVIDIA).stream()
                    .allMatch(gpu -> kernel.bus.functionsOf(gpu).size() == (enable ? gpu.totalFunctions() : 0));
        });
    }

    public Duration functionDelay() {
        return host.look(kernel -> kernel.machine.functionDelay());
    }

    /** Inserts a module that uses {@code nvidia}'s symbols and serves {@code /dev/NAME}. */
    public Errno insertDependentModule(String name) {
        return host.apply(
                kernel -> kernel.modules.insert(KernelModule.dependent(name)).errno());
    }

    /** Removes {@code nvidia} and the modules that a driver container loads with it, or none if anything else uses them. */
    public boolean removeDriver() {
        return host.apply(kernel -> kernel.modules.removeDriver());
    }

    public String firmwarePath() {
        return host.look(kernel -> kernel.firmwarePath);
    }

    public void setFirmwarePath(String path) {
        host.change(kernel -> kernel.firmwarePath = path);
    }

    public boolean isMountPoint(String path) {
        return host.look(kernel -> kernel.mounts.isMountPoint(path));
    }

    /** Stacks one more layer on the driver root. */
    public void mountDriverRoot() {
        host.change(kernel -> kernel.mounts.bindContainerRoot(DRIVER_ROOT));
    }

    /** Detaches the top layer there, and harms no peer. */
    public void unmount(String path) {
        host.change(kernel -> {
            kernel.mounts.makeSlaves(path);
            kernel.mounts.detach(path);
        });
    }

    public boolean exists(String path) {
        return onFile(path, Files::exists);
    }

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

    /** Readers see all of the text or none. */
    public void write(String path, String text) {
        onFile(path, file -> {
            Files.createDirectories(file.getParent());
            return Files.move(
                    Files.writeString(host.root().resolveSibling("scratch/written"), text), file, ATOMIC_MOVE);
        });
    }

    public void createDirectory(String path) {
        onFile(path, Files::createDirectories);
    }

    /** False if it was not there. */
    public boolean delete(String path) {
        return onFile(path, Files::deleteIfExists);
    }

    /** Paths come from pod specs, so one that climbs out stops at the root, as it does on a host. */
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
