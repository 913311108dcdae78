package dev.gpunode.core.host;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.node.ResolvedTarget.Card;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.host.DriverContainer.Running;
import dev.gpunode.core.nvidia.Nvidia;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The state of a host that is cheap and safe to read at any time. {@link DeviceUsage} has the rest.
 *
 * @param functions in the order of their addresses
 * @param drivers the PCI drivers that are loaded
 * @param modules each loaded GPU or VFIO module, and the modules that depend on one
 * @param driverVersion the version of the NVIDIA driver that is loaded
 * @param markers the readiness markers that exist, with their content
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

    /**
     * The framebuffer console.
     *
     * @param gpu the NVIDIA GPU that shows it, if one does
     * @param attached the virtual consoles that draw on it
     */
    public record Console(@Nullable PciAddress gpu, List<String> attached) {}

    public List<PciFunction> gpus() {
        return select(PciFunction::isGpu);
    }

    public List<PciFunction> gpusOnNvidia() {
        return select(f -> f.isGpu() && f.isOn(Nvidia.DRIVER));
    }

    /** Returns the NVSwitches, or the ConnectX functions that manage them. */
    public List<PciFunction> switches() {
        return select(fabric::has);
    }

    /** Returns the other functions of a GPU's card, such as audio and USB. */
    public List<PciFunction> companionsOf(PciFunction gpu) {
        Predicate<PciFunction> isCompanion = f -> f.id().vendor() == gpu.id().vendor() && !f.isGpu() && !f.isBridge();
        return select(isCompanion.and(f -> f.address().sharesSlotWith(gpu.address())));
    }

    /** Returns the devices that share an IOMMU group with a GPU's card, without PCI bridges. */
    public List<PciFunction> neighboursOf(PciFunction gpu) {
        var card = Stream.concat(Stream.of(gpu), companionsOf(gpu).stream()).toList();
        var groups = card.stream().map(PciFunction::iommuGroup).toList();
        return select(
                f -> f.iommuGroup() != null && groups.contains(f.iommuGroup()) && !card.contains(f) && !f.isBridge());
    }

    public List<GpuInfo> inventory() {
        return gpus().stream().map(this::describe).toList();
    }

    private GpuInfo describe(PciFunction gpu) {
        var vgpu = vgpusOf(gpu).info();
        return new GpuInfo(
                gpu.address(),
                gpu.id(),
                gpu.driver(),
                gpu.iommuGroup(),
                vgpu,
                migOf(gpu).info(gpu),
                null,
                null);
    }

    public Vgpus vgpusOf(PciFunction gpu) {
        return vgpus.getOrDefault(gpu.address(), Vgpus.NONE);
    }

    public Mig migOf(PciFunction gpu) {
        return mig.getOrDefault(gpu.address(), new Mig.Unasked());
    }

    /** Returns the driver root in which nvidia-smi can be run for this GPU, if it has a working driver. */
    public Optional<String> toolsFor(PciFunction gpu) {
        if (!gpu.isOn(Nvidia.DRIVER) || !gpu.responding()) {
            return Optional.empty();
        }
        boolean mounted = !container.mounts().isEmpty();
        if (container.running() == Running.NO) {
            return mounted ? Optional.empty() : Optional.ofNullable(installed.driverRoot());
        }
        boolean up = container.up() || container.running() == Running.FOREIGN;
        return up && mounted ? Optional.of(ResolvedStack.MANAGED_DRIVER_ROOT) : Optional.empty();
    }

    public Optional<PciFunction> at(PciAddress address) {
        for (var function : functions) {
            if (function.address().equals(address)) {
                return Optional.of(function);
            }
        }
        return Optional.empty();
    }

    /** Returns the function at an address, unless it is now another device or has stopped responding. */
    public Optional<PciFunction> find(PciAddress address, DeviceId id) {
        return at(address).filter(f -> f.id().equals(id) && f.responding());
    }

    public Optional<PciFunction> find(DriverBinding binding) {
        return find(binding.address(), binding.deviceId());
    }

    /** Whether the function is present and is on the driver of the binding. */
    public boolean isBound(DriverBinding binding) {
        return find(binding).filter(f -> f.isOn(binding.driver())).isPresent();
    }

    /** Whether every function of the card is present. */
    public boolean has(Card card) {
        return card.functions().stream().allMatch(binding -> find(binding).isPresent());
    }

    /** Returns the bindings of the cards that are completely present. */
    public List<DriverBinding> bindingsOf(List<Card> cards) {
        var present = cards.stream().filter(this::has);
        return present.flatMap(card -> card.functions().stream()).distinct().toList();
    }

    /** Returns the GPUs of the cards that have this workload and are completely present. */
    public List<PciFunction> gpusFor(Workload workload, List<Card> cards) {
        var chosen = cards.stream().filter(card -> card.workload() == workload && has(card));
        return chosen.flatMap(card -> at(card.address()).stream()).toList();
    }

    /** Returns the loaded driver of that name, as sysfs spells it. */
    public Optional<String> loadedDriver(String name) {
        return drivers.stream().filter(it -> KernelModule.isSameName(it, name)).findFirst();
    }

    public List<String> unloadingModules() {
        var unloading = modules.entrySet().stream().filter(it -> it.getValue().unloading());
        return unloading.map(Map.Entry::getKey).sorted().toList();
    }

    /** Whether our driver container has loaded its driver and passed its startup probe. */
    public boolean hasDriverUp() {
        return container.running() == Running.OURS && container.up() && modules.containsKey(Nvidia.DRIVER);
    }

    public Host with(DriverContainer newContainer) {
        return with(newContainer, vgpus, mig);
    }

    public Host with(DriverContainer newContainer, Map<PciAddress, Vgpus> newVgpus, Map<PciAddress, Mig> newMig) {
        return new Host(
                bootId,
                functions,
                drivers,
                modules,
                vfioInstalled,
                driverVersion,
                installed,
                newContainer,
                markers,
                deviceFiles,
                console,
                newVgpus,
                newMig,
                fabric);
    }

    public Host with(Map<PciAddress, Vgpus> newVgpus, Map<PciAddress, Mig> newMig) {
        return with(container, newVgpus, newMig);
    }

    public List<PciFunction> select(Predicate<PciFunction> test) {
        return functions.stream().filter(test).toList();
    }
}
