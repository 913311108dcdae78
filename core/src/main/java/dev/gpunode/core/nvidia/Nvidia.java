package dev.gpunode.core.nvidia;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** The names that NVIDIA's driver and its packages use. */
public final class Nvidia {
    public static final String DRIVER = "nvidia";
    public static final String UVM_MODULE = "nvidia_uvm";
    public static final String VGPU_MODULE = "nvidia_vgpu_vfio";

    /** It keeps every GPU open from inside the kernel, so an unbind would wait for it forever. */
    public static final String DISPLAY_MODULE = "nvidia_drm";

    /** The host services that gpunode may stop under TakeOver, clients first. Any other process is only reported. */
    public static final List<String> SERVICES = Stream.of(
                    "dcgm-exporter",
                    "nvidia-dcgm-exporter",
                    "nvsm-notifier",
                    "nvsm-api-gateway",
                    "nvsm-core",
                    "nvsm-mqtt",
                    "nvsm",
                    "nvidia-dcgm",
                    "dcgm",
                    "nvidia-powerd",
                    "nvidia-imex",
                    "nvidia-topologyd",
                    "nvidia-gridd",
                    "nvidia-vgpu-mgr",
                    "nvidia-fabricmanager",
                    "nvidia-persistenced")
            .map(name -> name + ".service")
            .toList();

    /** Services that the users of every GPU depend on. */
    public static final Set<String> SHARED_SERVICES =
            Set.of(NvSwitch.MANAGER_SERVICE, "nvidia-imex.service", "nvidia-vgpu-mgr.service");

    /** The GPUDirect modules. Not all of them are listed as holders of the driver's module, but each must be unloaded before it. */
    public static final List<String> GPU_DIRECT_MODULES = List.of("nvidia_fs", "gdrdrv", "nvidia_peermem");

    /** The modules that come with the driver, or with NVIDIA's additions to it. */
    public static final Set<String> MODULES = Set.of(
            DRIVER, DISPLAY_MODULE, "nvidia_modeset", UVM_MODULE, "nvidia_peermem", "nvidia_fs", VGPU_MODULE, "gdrdrv");

    public static final String SMI = "nvidia-smi";
    public static final String SRIOV_MANAGE = "/usr/lib/nvidia/sriov-manage";
    public static final String VGPU_DAEMON = "nvidia-vgpu-mgr";
    public static final String VGPU_LOADER = "nvidia-vgpud";

    /** The driver that a GPU is on while its virtual functions are turned on or off. */
    public static final String PF_STUB = "pci-pf-stub";

    /** Where hosts install a driver. Container-Optimized OS uses the second directory. */
    public static final List<String> DRIVER_ROOTS = List.of("/", "/home/kubernetes/bin/nvidia");

    /** Where programs are under such a root. */
    public static final List<String> PROGRAM_DIRECTORIES =
            List.of("usr/bin", "usr/sbin", "bin", "sbin", "usr/local/bin", "opt/bin", "usr/lib/wsl/lib");

    private static final int FIRST_TURING = 0x1e00;
    private static final int DEVICE_MAJOR = 195;
    private static final int FIRST_CONTROL_MINOR = 254;
    private static final Pattern GPU_NODE = Pattern.compile("/dev/nvidia[0-9]+");
    private static final Pattern MINOR = Pattern.compile("(?m)^Device Minor:\\s*([0-9]{1,3})\\s*$");

    private static final Pattern UUID_LINE = Pattern.compile("(?m)^GPU UUID:\\s*(GPU-[0-9a-fA-F-]+)\\s*$");

    private Nvidia() {}

    /** True for what the device plugin advertises, as opposed to the sandbox device plugin. */
    public static boolean isContainerResource(String name) {
        return name.startsWith("nvidia.com/gpu") || name.startsWith("nvidia.com/mig-");
    }

    /** The GPU's UUID, from the text at {@link #informationPath}. */
    public static Optional<String> uuidIn(String information) {
        return Patterns.firstGroup(UUID_LINE, information);
    }

    /** NVIDIA's PCI device numbers rise with the architecture. */
    public static boolean predatesTuring(DeviceId gpu) {
        return gpu.device() < FIRST_TURING;
    }

    public static boolean isGpuModule(String name) {
        return name.startsWith(DRIVER) || name.equals("nouveau") || GPU_DIRECT_MODULES.contains(name);
    }

    public static String informationPath(PciAddress gpu) {
        return "proc/driver/nvidia/gpus/" + gpu + "/information";
    }

    /** Writing 1 succeeds only on an idle GPU, and keeps it idle until it is unbound. */
    public static String unbindLockPath(PciAddress gpu) {
        return "proc/driver/nvidia/gpus/" + gpu + "/unbindLock";
    }

    public static String migDirectoryOf(String gpuNode) {
        return "proc/driver/nvidia/capabilities/" + gpuNode.replace("/dev/nvidia", "gpu") + "/mig";
    }

    /** The GPU's device node, from the text at {@link #informationPath}. */
    public static Optional<String> nodeIn(String information) {
        return Patterns.firstGroup(MINOR, information).map(minor -> "/dev/nvidia" + minor);
    }

    /** Returns the usual name of the character device with this number, if it belongs to the driver. */
    public static Optional<String> nodeNumbered(long device) {
        long major = (device >> 8) & 0xfff;
        long minor = (device & 0xff) | ((device >> 12) & 0xfff00);
        var name = minor >= FIRST_CONTROL_MINOR ? "/dev/nvidiactl" : "/dev/nvidia" + minor;
        return major == DEVICE_MAJOR ? Optional.of(name) : Optional.empty();
    }

    /** True for the node of one GPU. */
    public static boolean isGpuNode(String path) {
        return GPU_NODE.matcher(path).matches();
    }

    /** True for any node of the driver. */
    public static boolean isDriverNode(String path) {
        return path.startsWith("/dev/nvidia");
    }
}
