package dev.gpunode.core.cluster;

import dev.gpunode.api.hardware.DeviceId;
import java.util.Set;
import java.util.regex.Pattern;

/** What the name of an extended resource says about its devices. */
public final class ResourceNames {
    /** The prefix of gpunode's name for the vendor-VFIO vGPUs of one model. KubeVirt advertises them. */
    public static final String VGPU_POOL = "nvidia.com/VGPU_";

    /** The prefix of gpunode's name for the whole GPUs of one model, if KubeVirt advertises them. */
    public static final String GPU_POOL = "nvidia.com/GPU_";

    /** The sandbox device plugin uses upper case, or a device id. NVIDIA's network devices have names in lower case. */
    private static final Pattern GPU = Pattern.compile("nvidia\\.com/((gpu|pgpu|mig-|[A-Z0-9]).*|[0-9a-f]{4})");

    private static final Pattern NEVER_GPU =
            Pattern.compile("([^/]*\\.)?(kubevirt\\.io|kubernetes\\.io|rdma|intel\\.com|amd\\.com|mellanox\\.com)/.*"
                    + "|nvidia\\.com/rdma.*");

    private static final Set<String> GPU_DEVICE_CLASSES = Set.of(
            "deviceclass.resource.kubernetes.io/gpu.nvidia.com",
            "deviceclass.resource.kubernetes.io/mig.nvidia.com",
            "deviceclass.resource.kubernetes.io/vfio.gpu.nvidia.com");

    /** A name from pci.ids, which has no hyphen. The name of a vGPU type always has one. */
    private static final Pattern MODEL = Pattern.compile("nvidia\\.com/(?![0-9A-F]{4}$)[A-Z0-9][A-Z0-9_]*");

    private static final Pattern OTHER_FUNCTION = Pattern.compile("AUDIO|USB|UCSI|NVSWITCH");

    private ResourceNames() {}

    /** Whether one of NVIDIA's device plugins uses that name. */
    public static boolean isGpu(String name) {
        return GPU.matcher(name).matches();
    }

    /** Excludes resources that are not devices, and the devices of KubeVirt, the RDMA plugin and other vendors. */
    public static boolean mayBeGpu(String name) {
        return name.contains("/") && !NEVER_GPU.matcher(name).matches();
    }

    /** Whether it is the sandbox device plugin's name for a card's audio or USB controller, or for an NVSwitch. */
    public static boolean isOtherFunction(String name) {
        return OTHER_FUNCTION.matcher(name).find();
    }

    static boolean isGpuDeviceClass(String name) {
        return GPU_DEVICE_CLASSES.contains(name);
    }

    /** The sandbox device plugin's name for a function that its copy of pci.ids lacks: the device id as sysfs spells it. */
    public static String fallbackFor(DeviceId id) {
        return "nvidia.com/%04x".formatted(id.device());
    }

    /**
     * Whether it is the sandbox device plugin's name for a GPU model that the plugin knows. The plugin also advertises every other
     * NVIDIA function on VFIO, such as a card's audio controller.
     */
    public static boolean isGpuModel(String name) {
        boolean isPool = name.startsWith(VGPU_POOL) || name.startsWith(GPU_POOL);
        return MODEL.matcher(name).matches() && !isOtherFunction(name) && !isPool;
    }
}
