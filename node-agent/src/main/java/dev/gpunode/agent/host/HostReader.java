package dev.gpunode.agent.host;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.policy.HostPaths;
import dev.gpunode.core.agent.AgentCheckpoint;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.HostProcess;
import dev.gpunode.core.host.KernelModule;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.Sysfs;
import dev.gpunode.core.host.Vfio;
import dev.gpunode.core.nvidia.DriverFiles;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.nvidia.Patterns;
import dev.gpunode.core.plan.NodeReadiness;
import dev.gpunode.core.stored.Stored;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Reads a host. It runs no program and writes nothing, so it also works on a copy of a host. */
public final class HostReader implements HostObserver {
    private static final Pattern VERSION = Pattern.compile("\\b([0-9]{3,}\\.[0-9]+(\\.[0-9]+)?)\\b");

    private final HostFiles files;
    private final BridgeReader bridges;
    private final FabricReader fabric;
    private final ProcessFinder foreignDriver;
    private @Nullable ModuleIndex index;

    public HostReader(HostFiles files) {
        this.files = files;
        bridges = new BridgeReader(files, Duration.ofSeconds(3), System::nanoTime);
        fabric = FabricReader.of(files);
        foreignDriver = DriverContainerReader.foreignScripts(files);
    }

    @Override
    public Host read(HostPaths paths) {
        var modules = ModuleIndex.read(files, index);
        index = modules;
        var pci = new PciReader(files, modules.vfioAliases());
        var bus = pci.scan();
        var connectX = bridges.among(bus.nvidia().isEmpty() ? List.of() : bus.connectX());

        var functions = pci.functions(bus, connectX);
        var installed =
                new SoftwareReader(files, paths).read(modules, !bus.connectX().isEmpty());
        var drivers = Set.copyOf(files.list(Sysfs.DRIVERS));
        var container = new DriverContainerReader(files, foreignDriver).read();
        return new Host(
                files.text("proc/sys/kernel/random/boot_id").orElse("unknown"),
                functions,
                drivers,
                loadedModules(),
                modules.hasVfio() || drivers.stream().anyMatch(Vfio::isDriver),
                driverVersion().orElse(null),
                installed,
                container,
                markers(),
                new DeviceFileReader(files).read(functions, container),
                new ConsoleReader(files).read(functions),
                new VgpuReader(files).read(functions),
                Map.of(),
                fabric.read(functions, connectX, installed.driverRoot()));
    }

    @Override
    public DeviceUsage inspect(Host host, HostPaths paths) {
        var found = ProcessReader.of(files).read();
        var overrides = new HashMap<PciAddress, String>();
        var locks = new HashMap<PciAddress, Boolean>();
        for (var function : host.functions()) {
            var address = function.address();
            if (!mayBeLocked(function, found.processes())) {
                files.text(Sysfs.attribute(address, "driver_override"))
                        .filter(name -> !name.isEmpty() && !name.equals("(null)"))
                        .ifPresent(name -> overrides.put(address, name));
            }
            if (function.isOn(Nvidia.DRIVER)) {
                files.text(Nvidia.unbindLockPath(address)).ifPresent(state -> locks.put(address, state.equals("1")));
            }
        }
        return new DeviceUsage(found.processes(), found.hidden(), overrides, locks, Allocations.read(files));
    }

    /** Whether someone's unbind or unplug may be waiting for a process. Reading driver_override would then block too. */
    private boolean mayBeLocked(PciFunction function, List<HostProcess> processes) {
        if (function.driver() == null) {
            return processes.stream().anyMatch(process -> process.holds(function))
                    || files.exists(Nvidia.informationPath(function.address()));
        }
        // Virtual functions are removed first, and nothing shows that one of them is waiting for its VM.
        var held = processes.stream().flatMap(process -> process.devices().stream());
        return function.virtualFunctions() > 0 && held.anyMatch(Vfio::isNamedNode);
    }

    @Override
    public Stored<AgentCheckpoint> checkpoint() {
        try {
            return AgentCheckpoint.read(files.text(AgentCheckpoint.PATH).orElse(null));
        } catch (UncheckedIOException e) {
            return new Stored.Unreadable<>("is unreadable (" + e.getMessage() + ")");
        }
    }

    private Map<String, String> markers() {
        var markers = new TreeMap<String, String>();
        Stream.concat(NodeReadiness.MARKERS.stream(), Stream.of(DriverFiles.UNATTENDED))
                .forEach(name -> files.text(DriverFiles.markerPath(name)).ifPresent(text -> markers.put(name, text)));
        return markers;
    }

    private Map<String, KernelModule> loadedModules() {
        var modules = new TreeMap<String, KernelModule>();
        files.list("sys/module").stream()
                .filter(name -> Nvidia.isGpuModule(name) || name.contains("vfio"))
                .forEach(name -> add(name, modules));
        return modules;
    }

    private void add(String name, Map<String, KernelModule> modules) {
        var directory = "sys/module/" + name;
        if (!modules.containsKey(name) && files.exists(directory)) {
            boolean unloading = files.holds(directory + "/initstate", "going");
            int references = files.number(directory + "/refcnt").orElse(0);
            var module = new KernelModule(unloading, references, files.list(directory + "/holders"));
            modules.put(name, module);
            module.dependents().forEach(dependent -> add(dependent, modules));
        }
    }

    private Optional<String> driverVersion() {
        return files.text("sys/module/" + Nvidia.DRIVER + "/version")
                .or(() -> files.text("proc/driver/nvidia/version").flatMap(it -> Patterns.firstGroup(VERSION, it)));
    }
}
