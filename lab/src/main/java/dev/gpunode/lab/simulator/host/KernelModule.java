package dev.gpunode.lab.simulator.host;

import static dev.gpunode.lab.simulator.host.PciDriver.ANY;

import dev.gpunode.lab.simulator.host.PciDriver.DeviceMatch;
import dev.gpunode.lab.simulator.host.PciDriver.Kind;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * An installed module.
 *
 * @param file its path under {@code lib/modules/RELEASE}
 * @param needs the modules whose symbols it uses
 * @param nodes the device nodes that exist while it is loaded
 */
record KernelModule(
        String name, String file, Start start, List<String> needs, Optional<PciDriver> driver, List<String> nodes) {
    static final String RELEASE = "6.1.0-59-amd64";
    static final String NVIDIA_VERSION = "580.82.07";
    static final String NVIDIA = "nvidia";
    static final String VGPU_VFIO = "nvidia_vgpu_vfio";
    static final String NVIDIA_DRM = "nvidia_drm";

    /** The module nvidia registers this driver too. Source: open-gpu-kernel-modules, linux_nvswitch.c. */
    static final PciDriver SWITCH_DRIVER = new PciDriver(
            "nvidia-nvswitch",
            NVIDIA,
            Kind.OTHER,
            List.of(new DeviceMatch(PciFunction.NVIDIA, ANY, PciFunction.OTHER_BRIDGE)));

    enum Start {
        BUILT_IN,
        AT_BOOT,
        /** Loaded at boot if one of its devices is present, as udev does. */
        WITH_DEVICE,
        ON_REQUEST
    }

    /** What a driver container loads, and a host driver too. {@code nvidia} comes first. */
    static List<KernelModule> nvidia() {
        return List.of(
                of("updates/dkms/nvidia.ko", Start.AT_BOOT)
                        .driving(NVIDIA, Kind.NVIDIA, gpus())
                        .serving("/dev/nvidiactl"),
                of("updates/dkms/nvidia-uvm.ko", Start.AT_BOOT, NVIDIA)
                        .serving("/dev/nvidia-uvm", "/dev/nvidia-uvm-tools"),
                of("updates/dkms/nvidia-modeset.ko", Start.AT_BOOT, NVIDIA).serving("/dev/nvidia-modeset"));
    }

    /** What a vGPU manager loads. {@code nvidia} comes first. */
    static List<KernelModule> vgpuManager() {
        return List.of(
                nvidia().get(0),
                of("updates/dkms/nvidia-vgpu-vfio.ko", Start.AT_BOOT, NVIDIA, "mdev", "vfio_pci_core", "vfio"));
    }

    static KernelModule dependent(String name) {
        return of("extra/" + name + ".ko", Start.ON_REQUEST, NVIDIA).serving("/dev/" + name);
    }

    static KernelModule gpuDirect(GpuDirectModule module) {
        var file = "updates/dkms/" + module.moduleName() + ".ko";
        return module == GpuDirectModule.NVIDIA_FS ? of(file, Start.ON_REQUEST) : of(file, Start.ON_REQUEST, NVIDIA);
    }

    /** What the host has installed. A module comes after those that it needs. */
    static List<KernelModule> installedOn(Hardware hardware) {
        var modules = new ArrayList<>(distribution());
        if (hardware.gpuDriver() == Hardware.GpuDriver.NOUVEAU) {
            modules.add(of("kernel/drivers/gpu/drm/nouveau/nouveau.ko", Start.WITH_DEVICE)
                    .driving("nouveau", Kind.NOUVEAU, gpus()));
        }
        if (hardware.gpuDriver() == Hardware.GpuDriver.NVIDIA
                && !hardware.has(Hardware.Trait.DRIVER_FOR_OLDER_KERNEL)) {
            modules.addAll(nvidia());
            modules.add(of("updates/dkms/nvidia-drm.ko", Start.AT_BOOT, "nvidia_modeset"));
        }
        if (hardware.gpuDriver() == Hardware.GpuDriver.VGPU_MANAGER) {
            modules.addAll(vgpuManager());
        }
        if (hardware.hasConnectX()) {
            modules.add(of("kernel/drivers/net/ethernet/mellanox/mlx5/core/mlx5_core.ko", Start.WITH_DEVICE)
                    .driving("mlx5_core", Kind.OTHER, new DeviceMatch(PciFunction.MELLANOX, ANY, ANY)));
        }
        if (!hardware.variantDeviceIds().isEmpty()) {
            var ids = hardware.variantDeviceIds().stream()
                    .sorted()
                    .map(device -> new DeviceMatch(PciFunction.NVIDIA, device, ANY))
                    .toArray(DeviceMatch[]::new);
            var file = "kernel/drivers/vfio/pci/nvgrace-gpu/nvgrace-gpu-vfio-pci.ko";
            modules.add(of(file, Start.ON_REQUEST, "vfio_pci_core", "vfio")
                    .driving("nvgrace_gpu_vfio_pci", Kind.VFIO, ids));
        }
        return modules;
    }

    private static DeviceMatch[] gpus() {
        return new DeviceMatch[] {
            new DeviceMatch(PciFunction.NVIDIA, ANY, PciFunction.VGA),
            new DeviceMatch(PciFunction.NVIDIA, ANY, PciFunction.CONTROLLER_3D)
        };
    }

    private static List<KernelModule> distribution() {
        return List.of(
                of("kernel/drivers/pci/pcie/pcieportdrv.ko", Start.BUILT_IN)
                        .driving("pcieport", Kind.PASSIVE, new DeviceMatch(ANY, ANY, PciFunction.BRIDGE)),
                of("kernel/drivers/pci/pci-stub.ko", Start.ON_REQUEST).driving("pci-stub", Kind.PASSIVE),
                of("kernel/drivers/pci/pci-pf-stub.ko", Start.ON_REQUEST).driving("pci-pf-stub", Kind.PASSIVE),
                of("kernel/drivers/nvme/host/nvme.ko", Start.WITH_DEVICE)
                        .driving("nvme", Kind.OTHER, new DeviceMatch(ANY, ANY, PciFunction.NVME)),
                of("kernel/drivers/net/ethernet/intel/igb/igb.ko", Start.WITH_DEVICE)
                        .driving("igb", Kind.OTHER, new DeviceMatch(0x8086, 0x1521, ANY)),
                of("kernel/sound/pci/hda/snd-hda-intel.ko", Start.WITH_DEVICE)
                        .driving(
                                "snd_hda_intel",
                                Kind.SOUND,
                                new DeviceMatch(PciFunction.NVIDIA, ANY, PciFunction.AUDIO)),
                of("kernel/drivers/usb/host/xhci-pci.ko", Start.WITH_DEVICE)
                        .driving("xhci_hcd", Kind.OTHER, new DeviceMatch(ANY, ANY, PciFunction.USB)),
                of("kernel/drivers/i2c/busses/i2c-nvidia-gpu.ko", Start.WITH_DEVICE)
                        .driving("nvidia-gpu", Kind.OTHER, new DeviceMatch(PciFunction.NVIDIA, ANY, PciFunction.UCSI)),
                of("kernel/drivers/vfio/vfio.ko", Start.ON_REQUEST).serving("/dev/vfio/vfio"),
                of("kernel/drivers/vfio/mdev/mdev.ko", Start.ON_REQUEST),
                of("kernel/drivers/vfio/pci/vfio-pci-core.ko", Start.ON_REQUEST, "vfio"),
                of("kernel/drivers/vfio/pci/vfio-pci.ko", Start.ON_REQUEST, "vfio_pci_core", "vfio")
                        .driving("vfio-pci", Kind.VFIO, new DeviceMatch(ANY, ANY, ANY)));
    }

    private static KernelModule of(String file, Start start, String... needs) {
        var name =
                file.substring(file.lastIndexOf('/') + 1, file.lastIndexOf('.')).replace('-', '_');
        return new KernelModule(name, file, start, List.of(needs), Optional.empty(), List.of());
    }

    private KernelModule driving(String driverName, Kind kind, DeviceMatch... ids) {
        return new KernelModule(
                name, file, start, needs, Optional.of(new PciDriver(driverName, name(), kind, List.of(ids))), nodes);
    }

    private KernelModule serving(String... paths) {
        return new KernelModule(name, file, start, needs, driver, List.of(paths));
    }
}
