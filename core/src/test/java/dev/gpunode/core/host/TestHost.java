package dev.gpunode.core.host;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.core.host.Containerd.Distribution;
import dev.gpunode.core.host.DriverContainer.Running;
import dev.gpunode.core.nvidia.Toolkit;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/** Builds a host in memory. It starts as Ubuntu with containerd, and has no GPU and no NVIDIA software. */
public final class TestHost {
    public static final String KERNEL = "6.8.0-60-generic";
    public static final DriverContainer NO_CONTAINER =
            new DriverContainer(Running.NO, null, false, false, null, List.of(), List.of(), false);
    public static final Mount DRIVER_ROOT = new Mount(40, 30, ResolvedStack.MANAGED_DRIVER_ROOT, false);

    public String bootId = "boot-1";
    public String os = "ubuntu24.04";
    public String driverRoot;
    public String driverVersion;
    public boolean vgpuManager;
    public boolean toolkit;
    public boolean cdiSpecs;
    public String cdiHook;
    public boolean vfioInstalled = true;
    public Containerd containerd = containerd(Distribution.PLAIN, RuntimeSettings.NONE);
    public Runtimes.Other crio = Runtimes.Other.ABSENT;
    public Runtimes.Other docker = Runtimes.Other.ABSENT;
    public DriverSupport support =
            new DriverSupport(false, List.of(), null, List.of(), DriverSupport.NetworkDriver.NO_ADAPTER);
    public DriverContainer container = NO_CONTAINER;
    public DeviceFiles deviceFiles = DeviceFiles.COMPLETE;
    public Host.Console console = new Host.Console(null, List.of());
    public Fabric fabric = Fabric.NONE;
    public final Set<String> drivers = new HashSet<>();
    public final Map<String, KernelModule> modules = new TreeMap<>();
    public final Map<PciAddress, Vgpus> vgpus = new TreeMap<>();
    public final Map<PciAddress, Mig> mig = new TreeMap<>();
    public final Set<PciAddress> offTheBus = new HashSet<>();

    public final List<HostProcess> processes = new ArrayList<>();
    public final Map<String, String> markers = new HashMap<>();
    public int hiddenProcesses;
    public final Map<PciAddress, String> overrides = new HashMap<>();
    public final Map<PciAddress, Boolean> unbindLocks = new HashMap<>();
    public final Map<String, Set<Allocation>> allocations = new HashMap<>();

    private record Device(DeviceId id, int classCode, String driver, Integer group) {}

    private final Map<PciAddress, Device> devices = new TreeMap<>();

    /** Adds or replaces a GPU, in an IOMMU group of its own. A null driver leaves it unbound. */
    public TestHost gpu(String address, String id, String driver) {
        return device(address, id, 0x030200, driver, PciAddress.parse(address).bus());
    }

    public TestHost device(String address, String id, int classCode, String driver, Integer group) {
        devices.put(PciAddress.parse(address), new Device(DeviceId.parse(id), classCode, driver, group));
        return bind(address, driver);
    }

    /** Moves a device to a driver, and loads that driver. */
    public TestHost bind(String address, String driver) {
        devices.compute(PciAddress.parse(address), (same, old) -> new Device(old.id, old.classCode, driver, old.group));
        if (driver != null) {
            drivers.add(driver);
            modules.putIfAbsent(driver, new KernelModule(false, 0, List.of()));
        }
        return this;
    }

    public TestHost unplug(String address) {
        devices.remove(PciAddress.parse(address));
        return this;
    }

    public TestHost module(String name, int references, String... dependents) {
        modules.put(name, new KernelModule(false, references, List.of(dependents)));
        return this;
    }

    /** Installs the driver and the container toolkit, and configures containerd for them. */
    public TestHost withHostStack() {
        driverRoot = "/";
        toolkit = true;
        cdiHook = Toolkit.USUAL_CDI_HOOK;
        containerd = containerd(Distribution.PLAIN, new RuntimeSettings(Map.of("nvidia", ""), null, null));
        return this;
    }

    public TestHost withDriverContainer(Running running) {
        container = new DriverContainer(
                running,
                running == Running.FOREIGN ? null : "7 100",
                false,
                true,
                null,
                List.of(),
                List.of(DRIVER_ROOT),
                false);
        return this;
    }

    public TestHost process(String command, String unit, String podUid, String... openDevices) {
        processes.add(new HostProcess(80 + processes.size(), command, unit, podUid, Set.of(openDevices)));
        return this;
    }

    /** A containerd whose main file has these settings. */
    public static Containerd containerd(Distribution distribution, RuntimeSettings settings, String... imports) {
        var file = new ContainerdConfig.File(
                2, false, List.of(imports), List.of(), Map.of("io.containerd.grpc.v1.cri", settings));
        return new Containerd(
                distribution,
                distribution.mainFile(),
                distribution.socket(),
                new ContainerdConfig(List.of(file)),
                null,
                null,
                false);
    }

    /** Device number N in address order has the node /dev/nvidiaN and the UUID GPU-N while it is on the NVIDIA driver. */
    public Host build() {
        var functions = new ArrayList<PciFunction>();
        devices.forEach((address, device) -> {
            boolean onNvidia = "nvidia".equals(device.driver);
            functions.add(new PciFunction(
                    address,
                    device.id,
                    device.classCode,
                    device.driver,
                    device.driver,
                    Vfio.MODULE,
                    device.group,
                    !offTheBus.contains(address),
                    false,
                    vgpus.getOrDefault(address, Vgpus.NONE).functions(),
                    onNvidia ? Set.of("/dev/nvidia" + functions.size()) : Set.of(),
                    onNvidia ? "GPU-" + functions.size() : null));
        });
        var installed = new Installed(
                os,
                KERNEL,
                driverRoot,
                vgpuManager,
                toolkit,
                cdiSpecs,
                cdiHook,
                new Runtimes(containerd, crio, docker),
                support);
        return new Host(
                bootId,
                functions,
                Set.copyOf(drivers),
                new TreeMap<>(modules),
                vfioInstalled,
                driverVersion,
                installed,
                container,
                Map.copyOf(markers),
                deviceFiles,
                console,
                new TreeMap<>(vgpus),
                new TreeMap<>(mig),
                fabric);
    }

    public DeviceUsage usage() {
        return new DeviceUsage(
                List.copyOf(processes),
                hiddenProcesses,
                Map.copyOf(overrides),
                Map.copyOf(unbindLocks),
                Map.copyOf(allocations));
    }
}
