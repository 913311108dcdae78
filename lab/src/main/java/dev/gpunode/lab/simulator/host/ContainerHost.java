package dev.gpunode.lab.simulator.host;

import java.time.Duration;
import java.util.List;
import java.util.Optional;

/**
 * A host, as the kubelet and privileged containers use it. A file's path is relative to the host's root, with or without
 * a leading slash. The end-to-end tests use {@link Privileged}, and the sweep uses a host in memory.
 */
public interface ContainerHost {
    String DRIVER_ROOT = Mounts.DRIVER_ROOT;

    OperatingSystem os();

    String bootId();

    /** The working GPUs, in the order of their addresses. */
    List<Gpu> gpus();

    /** The Xids of this boot, oldest first. NVML passes each to the clients that are running at the time. */
    List<Xid> xids();

    /** The working devices that a pod could be given. */
    List<Allocatable> allocatables();

    /** The working GPUs and MIG devices on {@code nvidia}. */
    List<NvmlDevice> nvmlDevices();

    /** The audio and other functions that the sandbox device plugin advertises beside the GPUs. */
    List<Allocatable> otherFunctionsOnVfio();

    /** The device nodes that Fabric Manager opens, or empty where it cannot run. */
    Optional<List<String>> fabricNodes();

    /** Empty if the host does not model its container runtime's configuration files. */
    Optional<RuntimeHandlers> containerRuntime();

    /**
     * Starts a process in a pod's cgroup, and returns its pid.
     *
     * @param preferredPid lets equal histories produce equal hosts. A host may ignore it
     * @throws OpenFailedException if the kernel refuses one of the device nodes
     */
    int start(int preferredPid, String podUid, String command, List<String> deviceNodes);

    /** Does nothing if the process is not running. */
    void end(int pid);

    void exec(int pid, String command);

    boolean isRunning(int pid);

    /** Whether something other than the kubelet has ended a container's process. */
    boolean wasKilled(int pid);

    /** Field 22 of {@code /proc/PID/stat}. */
    default long startTime(int pid) {
        return Processes.startTime(pid);
    }

    /** Makes the process close the GPUs that were unplugged or fell off the bus, as NVML's clients do. */
    void closeLostGpus(int pid);

    boolean isLoaded(String module);

    /** The version of NVIDIA's driver, if it is loaded. */
    Optional<String> driverVersion();

    /** Whether any PCI device is Mellanox's. */
    boolean hasConnectX();

    /** Sets the compute mode of every GPU on {@code nvidia} to EXCLUSIVE_PROCESS, or back to the default. */
    void setExclusive(boolean exclusive);

    /** Whether any GPU has the compute mode EXCLUSIVE_PROCESS. */
    boolean hasExclusiveGpu();

    /** Whether a container can open {@code /dev/nvidia-uvm}, which CUDA needs. */
    boolean hasUvmDevice();

    /** How long a driver container takes to build its modules. */
    Duration buildTime();

    /** Inserts NVIDIA's modules from outside {@code /lib/modules}, so that {@code modprobe} does not know them. */
    Errno insertDriver(String version, DriverOptions options);

    default Errno insertDriver(String version) {
        return insertDriver(version, DriverOptions.NONE);
    }

    Errno insertGpuDirect(GpuDirectModule module);

    Errno removeGpuDirect(GpuDirectModule module);

    /** Inserts a vGPU manager's modules in the same way. */
    Errno insertVgpuManager(String version, DriverOptions options);

    /** Removes {@code nvidia} and the modules that a driver container loads with it. Removes none if any is in use. */
    boolean removeDriver();

    /** How long a vGPU manager waits before it enables the virtual functions. */
    Duration functionDelay();

    /** Runs {@code sriov-manage} for all GPUs. Returns whether each then has all of its virtual functions, or none. */
    boolean manageFunctions(boolean enable, boolean guarded);

    /** Sets the kernel's firmware search path, unless it is already set. */
    void defaultFirmwarePath(String path);

    boolean hasDriverRoot();

    /** Adds one more mount on top of the driver root. */
    void mountDriverRoot();

    /** Detaches the top mount at the path, without propagating that to its peers. */
    void unmount(String path);

    /** Whether gpunode was uninstalled and has allowed the operands that it left to start without an agent. */
    boolean isUnattended();

    boolean exists(String path);

    Optional<String> read(String path);

    /** Readers see all of the text or none of it. */
    void write(String path, String text);

    void createDirectory(String path);

    /** Returns false if the file did not exist. */
    boolean delete(String path);
}
