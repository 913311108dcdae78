package dev.gpunode.lab.simulator.host;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.gpunode.lab.simulator.host.PciDriver.Kind;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;

/** The rules that match devices with drivers, as Linux 6.1 applies them. */
final class PciBus {
    private record DynamicId(PciDriver driver, PciDriver.DeviceMatch id) {}

    private static final int FIRST_DYNAMIC_GROUP = 100;

    private final Map<String, Device> devices = new LinkedHashMap<>();
    private final Map<String, PciDriver> drivers = new LinkedHashMap<>();
    private final Set<DynamicId> dynamicIds = new HashSet<>();
    private final Set<Integer> claimedGroups = new HashSet<>();
    private final boolean iommu;
    private final Machine machine;
    private final Console console;
    private final Waits waits;
    private final DeviceHealth health;
    private boolean nvidiaDrm;

    PciBus(boolean iommu, Machine machine, Console console, Waits waits, DeviceHealth health) {
        this.health = health;
        this.iommu = iommu;
        this.machine = machine;
        this.console = console;
        this.waits = waits;
    }

    /** In the order of their discovery. */
    Collection<Device> devices() {
        return devices.values();
    }

    Collection<PciDriver> drivers() {
        return drivers.values();
    }

    Optional<Device> device(String address) {
        return Optional.ofNullable(devices.get(address));
    }

    Optional<PciDriver> driver(String name) {
        return Optional.ofNullable(drivers.get(name));
    }

    /** The devices on drivers of this kind, without virtual functions. */
    List<Device> on(Kind kind) {
        return devices().stream()
                .filter(device -> device.isOn(kind) && !device.isVirtual())
                .toList();
    }

    /** The GPUs on {@code nvidia} or a VFIO driver that can be opened, in the order of their addresses. */
    List<Device> workingGpus() {
        return devices().stream()
                .filter(device -> device.isGpu() && device.accepting())
                .filter(gpu -> gpu.isOn(Kind.NVIDIA) || gpu.isOn(Kind.VFIO))
                .sorted(Comparator.comparing(Device::address))
                .toList();
    }

    List<Device> functionsOf(Device gpu) {
        return devices().stream()
                .filter(device -> device.isVirtual() && device.gpu().equals(gpu))
                .toList();
    }

    List<Vgpu> vgpus() {
        return devices().stream().flatMap(device -> device.vgpus.stream()).toList();
    }

    /** An IOMMU group for a virtual function or a mediated device. Numbers are used again. */
    int freeGroup() {
        var taken = new HashSet<Integer>();
        devices().forEach(device -> taken.add(device.function.iommuGroup()));
        vgpus().forEach(vgpu -> taken.add(vgpu.iommuGroup));
        int group = FIRST_DYNAMIC_GROUP;
        while (taken.contains(group)) {
            group++;
        }
        return group;
    }

    List<Device> group(int number) {
        return devices().stream()
                .filter(device -> device.function.iommuGroup() == number)
                .toList();
    }

    void add(PciFunction function) {
        var device = new Device(function, null);
        device.migOn = Mig.needsReset(device) && machine.storedMigMode(device.address());
        add(device);
    }

    void add(Device device) {
        devices.put(device.address(), device);
        health.forget(device.address());
        autoprobe(device);
    }

    CompletableFuture<Void> remove(Device device) {
        return removeFunctions(device)
                .thenCompose(ignored -> release(device))
                .thenRun(() -> devices.remove(device.address(), device));
    }

    CompletableFuture<Void> removeFunctions(Device gpu) {
        gpu.removingFunctions = true;
        var done = CompletableFuture.<Void>completedFuture(null);
        for (var function : functionsOf(gpu)) {
            done = done.thenCompose(ignored -> remove(function));
        }
        return done.thenRun(() -> gpu.removingFunctions = false);
    }

    /** A new driver takes every free device that matches it. */
    void register(PciDriver driver) {
        drivers.put(driver.name(), driver);
        takeFreeDevices(driver);
    }

    /** The caller has made sure that nothing uses the driver's module, so no device is held. */
    void unregister(PciDriver driver) {
        devices().stream().filter(device -> driver.equals(device.driver)).forEach(this::forgetDriver);
        drivers.remove(driver.name());
        dynamicIds.removeIf(dynamic -> dynamic.driver().equals(driver));
    }

    /** While it is loaded, {@code nvidia_drm} holds every GPU of {@code nvidia}. */
    void nvidiaDrmLoaded(boolean loaded) {
        nvidiaDrm = loaded;
        devices().stream().filter(this::hasDrm).forEach(console::takenByDriver);
    }

    boolean hasDrm(Device device) {
        return device.isOn(Kind.NOUVEAU) || (nvidiaDrm && device.isGpu() && device.isOn(Kind.NVIDIA));
    }

    boolean held(Device device) {
        return device.users > 0 || (nvidiaDrm && device.isGpu() && device.isOn(Kind.NVIDIA));
    }

    CompletableFuture<Errno> override(Device device, String driver) {
        return unlocked(device).thenApply(ignored -> {
            device.override = driver.isEmpty() ? null : driver;
            return Errno.OK;
        });
    }

    CompletableFuture<Errno> bind(PciDriver driver, String address) {
        var device = devices.get(address);
        if (device == null || !matches(driver, device)) {
            return completedFuture(Errno.ENODEV);
        }
        return unlocked(device).thenApply(ignored -> device.driver != null ? Errno.EBUSY : probe(driver, device));
    }

    CompletableFuture<Errno> unbind(PciDriver driver, String address) {
        var device = devices.get(address);
        if (device == null || !driver.equals(device.driver)) {
            return completedFuture(Errno.ENODEV);
        }
        return release(device).thenApply(ignored -> Errno.OK);
    }

    /** {@code drivers_probe}: a failed probe is not reported, but a group in use is. */
    Errno probe(String address) {
        var device = devices.get(address);
        if (device == null) {
            return Errno.ENODEV;
        }
        return device.driver != null || autoprobe(device) ? Errno.OK : Errno.EINVAL;
    }

    Errno addId(PciDriver driver, PciDriver.DeviceMatch id) {
        if (!dynamicIds.add(new DynamicId(driver, id))) {
            return Errno.EEXIST;
        }
        takeFreeDevices(driver);
        return Errno.OK;
    }

    Errno removeId(PciDriver driver, PciDriver.DeviceMatch id) {
        return dynamicIds.remove(new DynamicId(driver, id)) ? Errno.OK : Errno.ENODEV;
    }

    /** Whether a virtual machine could take the IOMMU group now. */
    Errno mayClaim(int group) {
        if (claimedGroups.contains(group)) {
            return Errno.EBUSY;
        }
        boolean viable = vgpus().stream().anyMatch(vgpu -> vgpu.iommuGroup == group)
                || group(group).stream()
                        .allMatch(member ->
                                member.driver == null || !member.driver.kind().doesHostDma());
        return viable ? Errno.OK : Errno.EPERM;
    }

    boolean isClaimed(int group) {
        return claimedGroups.contains(group);
    }

    void claim(int group) {
        claimedGroups.add(group);
    }

    void unclaim(int group) {
        claimedGroups.remove(group);
    }

    CompletableFuture<Void> unlocked(Device device) {
        return waits.until(() -> !device.locked());
    }

    private CompletableFuture<Void> release(Device device) {
        return unlocked(device).thenCompose(ignored -> {
            device.unbinding = true;
            return waits.until(() -> !held(device)).thenRun(() -> forgetDriver(device));
        });
    }

    private void forgetDriver(Device device) {
        device.forgetPartitions();
        device.driver = null;
        device.unbinding = false;
        device.unbindLock = false;
    }

    private void takeFreeDevices(PciDriver driver) {
        for (var device : devices()) {
            if (device.driver == null && matches(driver, device)) {
                probe(driver, device);
            }
        }
    }

    /** Offers the device to each driver. False if one was refused because the group is in use. */
    private boolean autoprobe(Device device) {
        for (var driver : drivers()) {
            if (device.driver == null && matches(driver, device)) {
                if (groupRefuses(driver, device)) {
                    return false;
                }
                probe(driver, device);
            }
        }
        return true;
    }

    private boolean matches(PciDriver driver, Device device) {
        if (device.override != null) {
            return device.override.equals(driver.name());
        }
        return (driver.kind() != Kind.VFIO && driver.lists(device.function))
                || dynamicIds.stream()
                        .anyMatch(dynamic ->
                                dynamic.driver().equals(driver) && dynamic.id().matches(device.function));
    }

    private boolean groupRefuses(PciDriver driver, Device device) {
        return driver.kind().doesHostDma() && claimedGroups.contains(device.function.iommuGroup());
    }

    private Errno probe(PciDriver driver, Device device) {
        var refusal = refusal(driver, device);
        if (refusal != Errno.OK) {
            return refusal;
        }
        var taken = devices().stream()
                .filter(other -> other.isOn(driver.kind()) && other.hasMinor())
                .map(other -> other.minor)
                .collect(Collectors.toSet());
        device.minor = 0;
        while (taken.contains(device.minor)) {
            device.minor++;
        }
        device.driver = driver;
        if (hasDrm(device) || driver.kind() == Kind.VFIO) {
            console.takenByDriver(device);
        }
        if (driver.kind() == Kind.NVIDIA) {
            health.initialize(device);
        }
        return Errno.OK;
    }

    private Errno refusal(PciDriver driver, Device device) {
        boolean gone = device.fallenOff || !device.equals(devices.get(device.address()));
        if (gone || !drivers.containsKey(driver.name())) {
            return Errno.ENODEV;
        }
        if (groupRefuses(driver, device)) {
            return Errno.EBUSY;
        }
        if (driver.kind() == Kind.VFIO && (!iommu || device.function.classCode() == PciFunction.BRIDGE)) {
            return Errno.EINVAL;
        }
        if (driver.kind() == Kind.VFIO && !functionsOf(device).isEmpty()) {
            return Errno.EBUSY;
        }
        if (driver.kind().doesHostDma() && !driver.lists(device.function)) {
            return Errno.ENODEV;
        }
        return machine.probeResult(driver.name(), device.address());
    }
}
