package dev.gpunode.lab.simulator.host;

import dev.gpunode.core.input.BadInputException;
import dev.gpunode.lab.simulator.host.KernelModule.Start;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Stream;

/** The loaded modules, and what blocks unloading each. A bound but idle device does not block it. */
final class Modules {
    private final Map<String, KernelModule> installed = new LinkedHashMap<>();
    private final Map<String, KernelModule> loaded = new TreeMap<>();
    private final Map<String, Integer> openFiles = new HashMap<>();
    private final Set<String> going = new HashSet<>();
    private final Set<String> createdNodes = new TreeSet<>();
    private final boolean hasUdevRules;
    private final PciBus bus;
    private final Console console;
    private final DeviceHealth health;
    private String nvidiaVersion = KernelModule.NVIDIA_VERSION;
    private DriverOptions options = DriverOptions.NONE;

    Modules(Hardware hardware, PciBus bus, Console console, DeviceHealth health) {
        this.health = health;
        hasUdevRules = !hardware.has(Hardware.Trait.NO_UDEV_RULES);
        this.bus = bus;
        this.console = console;
        KernelModule.installedOn(hardware).forEach(module -> installed.put(module.name(), module));
    }

    void boot() {
        for (var module : installed()) {
            if (module.start() == Start.BUILT_IN) {
                module.driver().ifPresent(bus::register);
            } else if ((module.start() == Start.AT_BOOT && !needsUdev(module))
                    || (module.start() == Start.WITH_DEVICE && hasDevice(module))) {
                load(module.name());
            }
        }
    }

    /** The nodes that {@code mknod} has made in this boot. */
    Set<String> createdNodes() {
        return createdNodes;
    }

    /** The nodes through which a loaded module can be opened. */
    List<String> nodesOf(KernelModule module) {
        return needsUdev(module)
                ? module.nodes().stream().filter(createdNodes::contains).toList()
                : module.nodes();
    }

    private boolean needsUdev(KernelModule module) {
        return !hasUdevRules && module.name().startsWith(KernelModule.NVIDIA + "_");
    }

    Collection<KernelModule> installed() {
        return installed.values();
    }

    KernelModule installed(String name) {
        return Objects.requireNonNull(installed.get(name), name);
    }

    Collection<KernelModule> loaded() {
        return loaded.values();
    }

    boolean isLoaded(String name) {
        return loaded.containsKey(name);
    }

    boolean isGoing(String name) {
        return going.contains(name);
    }

    List<String> holders(String name) {
        return loaded().stream()
                .filter(other -> other.needs().contains(name))
                .map(KernelModule::name)
                .toList();
    }

    int references(String name) {
        if (isGoing(name)) {
            return -1;
        }
        boolean showsConsole = console.bound()
                && console.drmDevice(bus)
                        .filter(gpu -> drmModule(gpu).equals(name))
                        .isPresent();
        boolean lendsSymbols = name.equals(KernelModule.NVIDIA) && isLoaded(GpuDirectModule.NVIDIA_FS.moduleName());
        return holders(name).size() + openFiles(name) + (showsConsole ? 1 : 0) + (lendsSymbols ? 1 : 0);
    }

    static String drmModule(Device gpu) {
        return gpu.isOn(PciDriver.Kind.NVIDIA) ? KernelModule.NVIDIA_DRM : "nouveau";
    }

    int openFiles(String name) {
        return openFiles.getOrDefault(name, 0);
    }

    void addOpenFiles(String name, int count) {
        openFiles.merge(name, count, Integer::sum);
    }

    Outcome load(String name) {
        var module = installed.get(name);
        if (module == null) {
            return Outcome.of(Errno.ENOENT);
        }
        if (isGoing(name)) {
            return Outcome.of(Errno.EBUSY);
        }
        if (isLoaded(name) || module.start() == Start.BUILT_IN) {
            return Outcome.OK;
        }
        for (var needed : module.needs()) {
            var outcome = load(needed);
            if (outcome.errno() != Errno.OK) {
                return outcome;
            }
        }
        nvidiaVersion = name.equals(KernelModule.NVIDIA) ? KernelModule.NVIDIA_VERSION : nvidiaVersion;
        health.useDriver(nvidiaVersion);
        return insert(module);
    }

    /** Works like insmod: the module need not be installed, and its dependencies are not loaded. */
    Outcome insert(KernelModule module) {
        var name = module.name();
        if (isLoaded(name) || !module.needs().stream().allMatch(this::isLoaded)) {
            return Outcome.of(isLoaded(name) ? Errno.EEXIST : Errno.ENOENT);
        }
        module.driver().ifPresent(bus::register);
        if (name.equals(KernelModule.NVIDIA) && bus.on(PciDriver.Kind.NVIDIA).isEmpty()) {
            module.driver().ifPresent(bus::unregister);
            return Outcome.of(Errno.ENODEV);
        }
        if (name.equals(KernelModule.NVIDIA)
                && bus.devices().stream().anyMatch(device -> device.function.isNvSwitch())) {
            bus.register(KernelModule.SWITCH_DRIVER);
        }
        loaded.put(name, module);
        bus.nvidiaDrmLoaded(isLoaded(KernelModule.NVIDIA_DRM));
        return Outcome.OK;
    }

    /** The version of the {@code nvidia} that was loaded last. */
    String nvidiaVersion() {
        return nvidiaVersion;
    }

    Optional<String> loadedVersion() {
        return isLoaded(KernelModule.NVIDIA) ? Optional.of(nvidiaVersion) : Optional.empty();
    }

    /** The options of the driver that a container has loaded. */
    DriverOptions options() {
        return options;
    }

    /** The NAME=VALUE arguments with which a loaded module was loaded. The kernel splits them at white space. */
    Map<String, String> parametersOf(String name) {
        var parameters = new TreeMap<String, String>();
        var words = Stream.of(options.parameters().getOrDefault(name, "").split("\\s+", -1));
        words.map(word -> word.split("=", 2))
                .filter(pair -> pair.length == 2)
                .forEach(pair -> parameters.put(pair[0], pair[1]));
        return parameters;
    }

    Errno insertGpuDirect(GpuDirectModule module) {
        return isLoaded(KernelModule.NVIDIA)
                ? insert(KernelModule.gpuDirect(module)).errno()
                : Errno.ENOENT;
    }

    /** Also loads the host's own modules that these depend on. */
    Errno insertDriver(List<KernelModule> driver, String version, DriverOptions given) {
        for (var module : driver) {
            module.needs().stream().filter(name -> !isLoaded(name)).forEach(this::load);
            var result = insert(module).errno();
            if (result != Errno.OK) {
                return result;
            }
            nvidiaVersion = version;
            health.useDriver(version);
            options = given;
        }
        return Errno.OK;
    }

    boolean removeDriver() {
        var peermem = List.of(KernelModule.gpuDirect(GpuDirectModule.NVIDIA_PEERMEM));
        var names = Stream.of(KernelModule.nvidia(), KernelModule.vgpuManager(), peermem)
                .flatMap(List::stream)
                .map(KernelModule::name)
                .distinct()
                .filter(this::isLoaded)
                .toList();
        if (!names.stream()
                .allMatch(name -> references(name) == holders(name).size() && names.containsAll(holders(name)))) {
            return false;
        }
        for (int i = names.size() - 1; i >= 0; i--) {
            unload(names.get(i));
        }
        return true;
    }

    Outcome unload(String name) {
        var module = loaded.get(name);
        if (module == null) {
            boolean builtIn = installed.containsKey(name) && installed(name).start() == Start.BUILT_IN;
            return Outcome.of(builtIn ? Errno.EPERM : Errno.ENOENT);
        }
        if (isGoing(name)) {
            return Outcome.of(Errno.EBUSY);
        }
        if (references(name) > 0) {
            return Outcome.because(Errno.EAGAIN, holders(name));
        }
        module.driver().ifPresent(bus::unregister);
        if (name.equals(KernelModule.NVIDIA)) {
            bus.unregister(KernelModule.SWITCH_DRIVER);
            options = DriverOptions.NONE;
        }
        if (name.equals(KernelModule.VGPU_VFIO)) {
            bus.devices().forEach(device -> device.vgpus.clear());
        }
        loaded.remove(name);
        bus.nvidiaDrmLoaded(isLoaded(KernelModule.NVIDIA_DRM));
        return Outcome.OK;
    }

    void stickUnloading(String name) {
        if (!isLoaded(name)) {
            throw new BadInputException(
                    "Module %s is not loaded. Use one of: %s".formatted(name, String.join(", ", loaded.keySet())));
        }
        going.add(name);
    }

    private boolean hasDevice(KernelModule module) {
        return module.driver()
                .filter(driver -> bus.devices().stream().anyMatch(device -> driver.lists(device.function)))
                .isPresent();
    }
}
