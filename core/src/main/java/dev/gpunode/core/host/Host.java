package dev.gpunode.core.host;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.nvidia.Nvidia;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What is cheap and safe to read from a host at any time.
 *
 * @param functions in address order
 * @param drivers the PCI drivers that are loaded
 * @param modules each loaded GPU or VFIO module, and whatever depends on one
 * @param driverVersion that of the NVIDIA driver that is loaded
 * @param markers the readiness markers that exist, with their text
 */
public record Host(
        String bootId,
        List<PciFunction> functions,
        Set<String> drivers,
        Map<String, KernelModule> modules,
        boolean vfioInstalled,
        @Nullable String driverVersion,
        Installed installed,
        DriverContainer container,
        Map<String, String> markers,
        DeviceFiles deviceFiles,
        Console console,
        Map<PciAddress, Vgpus> vgpus,
        Map<PciAddress, Mig> mig,
        Fabric fabric) {

    /** A host with no NVSwitches. */
    public Host(
            String bootId,
            List<PciFunction> functions,
            Set<String> drivers,
            Map<String, KernelModule> modules,
            boolean vfioInstalled,
            @Nullable String driverVersion,
            Installed installed,
            DriverContainer container,
            Map<String, String> markers,
            DeviceFiles deviceFiles,
            Console console,
            Map<PciAddress, Vgpus> vgpus,
            Map<PciAddress, Mig> mig) {
        this(
                bootId,
                functions,
                drivers,
                modules,
                vfioInstalled,
                driverVersion,
                installed,
                container,
                markers,
                deviceFiles,
                console,
                vgpus,
                mig,
                Fabric.NONE);
    }

    /**
     * The framebuffer console.
     *
     * @param gpu the NVIDIA GPU that shows it, if one does
     * @param attached the virtual consoles that draw on it
     */
    public record Console(@Nullable PciAddress gpu, List<String> attached) {}

    public List<PciFunction> gpus() {
        return functions.stream().filter(PciFunction::isGpu).toList();
    }

    public List<GpuInfo> inventory() {
        return gpus().stream()
                .map(gpu -> new GpuInfo(
                        gpu.address(),
                        gpu.id(),
                        gpu.driver(),
                        gpu.iommuGroup(),
                        vgpusOf(gpu).info(),
                        migOf(gpu).info(gpu)))
                .toList();
    }

    public Vgpus vgpusOf(PciFunction gpu) {
        return vgpus.getOrDefault(gpu.address(), Vgpus.NONE);
    }

    public Mig migOf(PciFunction gpu) {
        return mig.getOrDefault(gpu.address(), new Mig.Unasked());
    }

    public Host with(Map<PciAddress, Vgpus> newVgpus, Map<PciAddress, Mig> newMig) {
        return new Host(
                bootId,
                functions,
                drivers,
                modules,
                vfioInstalled,
                driverVersion,
                installed,
                container,
                markers,
                deviceFiles,
                console,
                newVgpus,
                newMig,
                fabric);
    }

    /** The NVSwitches, or the ConnectX functions that manage them. */
    public List<PciFunction> switches() {
        return functions.stream().filter(fabric::has).toList();
    }

    public Host with(DriverContainer other) {
        return new Host(
                bootId,
                functions,
                drivers,
                modules,
                vfioInstalled,
                driverVersion,
                installed,
                other,
                markers,
                deviceFiles,
                console,
                vgpus,
                mig,
                fabric);
    }

    /** Where the programs of the driver that has this GPU can be run, if anywhere. */
    public Optional<String> toolsFor(PciFunction gpu) {
        if (!gpu.isOn(Nvidia.DRIVER) || !gpu.responding()) {
            return Optional.empty();
        }
        if (container.running() == DriverContainer.Running.NO) {
            return Optional.ofNullable(installed.driverRoot())
                    .filter(root -> container.mounts().isEmpty());
        }
        boolean up = container.up() || container.running() == DriverContainer.Running.FOREIGN;
        return Optional.of(ResolvedStack.MANAGED_DRIVER_ROOT)
                .filter(root -> up && !container.mounts().isEmpty());
    }

    /** The function at an address, unless it is now another device or has stopped answering. */
    public Optional<PciFunction> find(PciAddress address, DeviceId id) {
        return at(address).filter(function -> function.id().equals(id) && function.responding());
    }

    public Optional<PciFunction> find(DriverBinding binding) {
        return find(binding.address(), binding.deviceId());
    }

    public Optional<PciFunction> at(PciAddress address) {
        return functions.stream()
                .filter(function -> function.address().equals(address))
                .findFirst();
    }

    /** True when every function that the card pins is there. */
    public boolean has(ResolvedTarget.Card card) {
        return card.functions().stream().allMatch(binding -> find(binding).isPresent());
    }

    /** The GPUs of those cards that have this workload, and are wholly there. */
    public List<PciFunction> gpusFor(Workload workload, List<ResolvedTarget.Card> cards) {
        return cards.stream()
                .filter(card -> card.workload() == workload && has(card))
                .flatMap(card -> at(card.address()).stream())
                .toList();
    }

    /** The card's further functions: audio, USB and the like. */
    public List<PciFunction> companionsOf(PciFunction gpu) {
        return functions.stream()
                .filter(f -> f.address().sharesSlotWith(gpu.address())
                        && f.id().vendor() == gpu.id().vendor()
                        && !f.isGpu()
                        && !f.isBridge())
                .toList();
    }

    /** What is in an IOMMU group with the card, and is neither part of it nor a bridge. */
    public List<PciFunction> neighboursOf(PciFunction gpu) {
        var card = Stream.concat(Stream.of(gpu), companionsOf(gpu).stream()).toList();
        return functions.stream()
                .filter(f -> f.iommuGroup() != null
                        && card.stream().anyMatch(part -> Objects.equals(f.iommuGroup(), part.iommuGroup()))
                        && !card.contains(f)
                        && !f.isBridge())
                .toList();
    }

    /** The loaded driver of that name, as sysfs spells it. */
    public Optional<String> loadedDriver(String name) {
        return drivers.stream()
                .filter(driver -> KernelModule.isSameName(driver, name))
                .findFirst();
    }

    public List<String> unloadingModules() {
        var names = new TreeSet<String>();
        modules.forEach((name, module) -> {
            if (module.unloading()) {
                names.add(name);
            }
        });
        return List.copyOf(names);
    }

    /** True once a driver container of ours has loaded its driver and passed its probe. */
    public boolean hasDriverUp() {
        return container.running() == DriverContainer.Running.OURS
                && container.up()
                && modules.containsKey(Nvidia.DRIVER);
    }
}
