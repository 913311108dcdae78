package dev.gpunode.lab.simulator.host;

import dev.gpunode.core.input.BadInputException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * What a host is made of and what is installed on it. Start from {@link Preset#hardware()}.
 *
 * @param console the GPU that shows the boot console
 * @param variantDeviceIds the device ids that {@code nvgrace_gpu_vfio_pci} lists
 */
public record Hardware(
        List<PciFunction> functions,
        boolean iommu,
        GpuDriver gpuDriver,
        Optional<String> console,
        Set<Integer> variantDeviceIds,
        OperatingSystem os,
        Set<Trait> traits) {
    public static final String DISK = "0000:01:00.0";
    public static final String NIC = "0000:02:00.0";

    /** The GPU driver that is installed, and loaded at boot. */
    public enum GpuDriver {
        NONE,
        NVIDIA,
        NOUVEAU,
        VGPU_MANAGER;

        boolean isNvidias() {
            return this == NVIDIA || this == VGPU_MANAGER;
        }
    }

    public enum Trait {
        /** Virtual functions expose their vGPUs through vendor-specific VFIO, and not as mediated devices. */
        VENDOR_VFIO,
        /** As in a virtual machine, {@code nvidia-smi -r} is not supported. */
        NO_GPU_RESET,
        /** NVLink connects the GPUs directly with each other. */
        NVLINK,

        /** The host driver of a board with NVSwitches was installed without Fabric Manager, which is a package of its own. */
        NO_FABRIC_MANAGER,
        /**
         * The host driver came with no udev rule, as from NVIDIA's installer. Only nvidia loads at boot, and nothing creates the
         * nodes of nvidia_uvm and nvidia_modeset (NVIDIA's CUDA installation guide for Linux, "Device Node Verification").
         */
        NO_UDEV_RULES,
        /** DKMS built nothing after a kernel upgrade, so the host driver has no module under the running kernel's directory. */
        DRIVER_FOR_OLDER_KERNEL,
        /** The host has modprobe, and its driver loads through the install lines of Debian's package nvidia-kernel-support. */
        DEBIAN_PACKAGES
    }

    public Hardware {
        functions = functions.stream()
                .sorted(Comparator.comparing(PciFunction::address))
                .toList();
        variantDeviceIds = Set.copyOf(variantDeviceIds);
        traits = Set.copyOf(traits);
        var seen = new HashSet<String>();
        for (var function : functions) {
            if (!seen.add(function.address())) {
                throw new BadInputException("Two devices are at %s. Move one".formatted(function.address()));
            }
        }
    }

    /** An Ubuntu host with no traits. */
    public Hardware(
            List<PciFunction> functions,
            boolean iommu,
            GpuDriver gpuDriver,
            Optional<String> console,
            Set<Integer> variantDeviceIds) {
        this(functions, iommu, gpuDriver, console, variantDeviceIds, OperatingSystem.UBUNTU, Set.of());
    }

    static Hardware withoutCards() {
        var disk = new PciFunction(DISK, 0x144d, 0xa80a, PciFunction.NVME, 5, Optional.empty());
        return new Hardware(
                List.of(disk, nic(NIC, 6, Optional.empty())), true, GpuDriver.NONE, Optional.empty(), Set.of());
    }

    /** Adds a 10de:1eb1 GPU with its audio function, and a bridge for them in the same IOMMU group. */
    public Hardware withCard(String gpu, int iommuGroup) {
        var bridge = bridgeFor(gpu, iommuGroup);
        var behind = Optional.of(bridge.address());
        return with(
                bridge,
                new PciFunction(gpu, PciFunction.NVIDIA, 0x1eb1, PciFunction.VGA, iommuGroup, behind),
                new PciFunction(
                        PciFunction.slot(gpu) + 1, PciFunction.NVIDIA, 0x10f8, PciFunction.AUDIO, iommuGroup, behind));
    }

    public Hardware with(PciFunction... more) {
        return withFunctions(Stream.concat(functions.stream(), Stream.of(more)).toList());
    }

    public Hardware with(Trait trait) {
        var more = Stream.concat(traits.stream(), Stream.of(trait)).collect(Collectors.toSet());
        return new Hardware(functions, iommu, gpuDriver, console, variantDeviceIds, os, more);
    }

    boolean has(Trait trait) {
        return traits.contains(trait);
    }

    /** Replaces every card with one of that model. */
    public Hardware withModel(CardModel model) {
        var changed = this;
        for (var function : functions) {
            changed = function.isGpu() ? changed.withModel(function.address(), model) : changed;
        }
        return changed;
    }

    /** Replaces the card with one of that model, which is a 3D controller and has no other function. */
    public Hardware withModel(String gpu, CardModel model) {
        var old = gpu(gpu);
        return withFunctions(functions.stream()
                        .filter(function -> !function.onCard(gpu))
                        .toList())
                .with(new PciFunction(
                        gpu, old.vendor(), model.deviceId, PciFunction.CONTROLLER_3D, old.iommuGroup(), old.bridge()));
    }

    public Hardware withoutGpus() {
        return withFunctions(functions.stream()
                .filter(function -> function.vendor() != PciFunction.NVIDIA)
                .toList());
    }

    public Hardware withOs(OperatingSystem system) {
        return new Hardware(functions, iommu, gpuDriver, console, variantDeviceIds, system, traits);
    }

    /** Adds an NVSwitch, at 0000:c1:00.0. */
    public Hardware withNvSwitch() {
        return with(new PciFunction(
                "0000:c1:00.0", PciFunction.NVIDIA, 0x22a3, PciFunction.OTHER_BRIDGE, 60, Optional.empty()));
    }

    /** Adds the ConnectX bridge, at 0000:05:00.0 and .1, of a board whose NVSwitches PCI does not show. */
    public Hardware withSwitchBridge() {
        return with(
                new PciFunction(
                        "0000:05:00.0", PciFunction.MELLANOX, 0x1021, PciFunction.INFINIBAND, 61, Optional.empty()),
                new PciFunction(
                        "0000:05:00.1", PciFunction.MELLANOX, 0x1021, PciFunction.INFINIBAND, 62, Optional.empty()));
    }

    /** Adds a ConnectX-6 Dx network card, at 0000:06:00.0. */
    public Hardware withConnectX() {
        return with(new PciFunction(
                "0000:06:00.0", PciFunction.MELLANOX, 0x101d, PciFunction.ETHERNET, 63, Optional.empty()));
    }

    public boolean hasConnectX() {
        return functions.stream().anyMatch(function -> function.vendor() == PciFunction.MELLANOX);
    }

    boolean hasNvLink() {
        return has(Trait.NVLINK) || hasFabric();
    }

    boolean hasFabric() {
        return functions.stream().anyMatch(function -> function.isNvSwitch() || function.isSwitchBridge());
    }

    boolean hasFabricManager() {
        return hasFabric() && gpuDriver.isNvidias() && !has(Trait.NO_FABRIC_MANAGER);
    }

    public Hardware withoutIommu() {
        return new Hardware(functions, false, gpuDriver, console, variantDeviceIds, os, traits);
    }

    public Hardware withGpuDriver(GpuDriver driver) {
        return new Hardware(functions, iommu, driver, console, variantDeviceIds, os, traits);
    }

    public Hardware withConsoleOn(String gpu) {
        return new Hardware(functions, iommu, gpuDriver, Optional.of(gpu(gpu).address()), variantDeviceIds, os, traits);
    }

    /** Adds a NIC to the GPU's IOMMU group, on the next bus: 0000:42:00.0 for 0000:41:00.0. */
    public Hardware withStrangerInGroupOf(String gpu) {
        var neighbour = gpu(gpu);
        var address = "%s%02x:00.0".formatted(gpu.substring(0, 5), PciFunction.bus(gpu) + 1);
        return with(nic(address, neighbour.iommuGroup(), neighbour.bridge()));
    }

    /** Merges the second GPU's IOMMU group into the first's. */
    public Hardware withSharedGroup(String gpu, String otherGpu) {
        int kept = gpu(gpu).iommuGroup();
        int merged = gpu(otherGpu).iommuGroup();
        return map(function -> function.iommuGroup() == merged ? function.inGroup(kept) : function);
    }

    /** Gives the card a Turing board's USB (.2) and UCSI (.3) functions. */
    public Hardware withTuringFunctions(String gpu) {
        var card = gpu(gpu);
        var slot = PciFunction.slot(gpu);
        return with(
                new PciFunction(slot + 2, card.vendor(), 0x1ad8, PciFunction.USB, card.iommuGroup(), card.bridge()),
                new PciFunction(slot + 3, card.vendor(), 0x1ad9, PciFunction.UCSI, card.iommuGroup(), card.bridge()));
    }

    public Hardware withDeviceId(String gpu, int deviceId) {
        var old = gpu(gpu);
        var changed = new PciFunction(gpu, old.vendor(), deviceId, old.classCode(), old.iommuGroup(), old.bridge());
        return map(function -> function.equals(old) ? changed : function);
    }

    /** Makes the GPU a 10de:2342, for which {@code modules.alias} names {@code nvgrace_gpu_vfio_pci}. */
    public Hardware withVariantDriverFor(String gpu) {
        int graceHopper = 0x2342;
        return new Hardware(
                withDeviceId(gpu, graceHopper).functions, iommu, gpuDriver, console, Set.of(graceHopper), os, traits);
    }

    /** Moves the card behind a new bridge, into a new IOMMU group, and puts a NIC at its old address. */
    public Hardware withCardMoved(String gpu, String newAddress) {
        var old = gpu(gpu);
        int group = functions.stream().mapToInt(PciFunction::iommuGroup).max().orElse(0) + 1;
        var bridge = bridgeFor(newAddress, group);
        UnaryOperator<String> move = address -> address.replace(PciFunction.slot(gpu), PciFunction.slot(newAddress));
        var moved = new ArrayList<>(List.of(bridge, nic(gpu, old.iommuGroup(), old.bridge())));
        for (var function : functions) {
            moved.add(
                    function.onCard(gpu)
                            ? new PciFunction(
                                    move.apply(function.address()),
                                    function.vendor(),
                                    function.device(),
                                    function.classCode(),
                                    group,
                                    Optional.of(bridge.address()))
                            : function);
        }
        return new Hardware(moved, iommu, gpuDriver, console.map(move), variantDeviceIds, os, traits);
    }

    /** Every function of the GPU card that has a function at this address. */
    List<PciFunction> card(String address) {
        var card = functions.stream().filter(each -> each.onCard(address)).toList();
        if (card.stream().noneMatch(PciFunction::isGpu)
                || card.stream().noneMatch(each -> each.address().equals(address))) {
            throw noGpuAt(address);
        }
        return card;
    }

    PciFunction gpu(String address) {
        return functions.stream()
                .filter(function -> function.isGpu() && function.address().equals(address))
                .findFirst()
                .orElseThrow(() -> noGpuAt(address));
    }

    private BadInputException noGpuAt(String address) {
        var gpus = functions.stream()
                .filter(PciFunction::isGpu)
                .map(PciFunction::address)
                .collect(Collectors.joining(", "));
        return new BadInputException("This host has no GPU at '%s'. %s"
                .formatted(address, gpus.isEmpty() ? "It has none at all" : "Use one of: " + gpus));
    }

    private Hardware map(UnaryOperator<PciFunction> change) {
        return withFunctions(functions.stream().map(change).toList());
    }

    private Hardware withFunctions(List<PciFunction> changed) {
        return new Hardware(changed, iommu, gpuDriver, console, variantDeviceIds, os, traits);
    }

    /** A port on the root bus below the address: 0000:40:01.1 for 0000:41:00.0. */
    private static PciFunction bridgeFor(String address, int group) {
        int bus = PciFunction.bus(address);
        var port = "%s%02x:%02x.1".formatted(address.substring(0, 5), bus & 0xe0, bus & 0x1f);
        return new PciFunction(port, 0x1022, 0x1483, PciFunction.BRIDGE, group, Optional.empty());
    }

    private static PciFunction nic(String address, int group, Optional<String> bridge) {
        return new PciFunction(address, 0x8086, 0x1521, PciFunction.ETHERNET, group, bridge);
    }
}
