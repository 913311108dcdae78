package dev.gpunode.core.nvidia;

import dev.gpunode.api.hardware.DeviceId;

/** Names on a board with NVSwitches. Sources: gpu-driver-container's nvidia-driver, and the driver's linux_nvswitch.c. */
public final class NvSwitch {
    /** The PCI driver of the switches. It is part of the module nvidia. */
    public static final String DRIVER = "nvidia-nvswitch";

    public static final String NODE_PREFIX = "/dev/nvidia-nvswitch";
    public static final String MANAGER_PROGRAM = "nv-fabricmanager";
    public static final String MANAGER_SERVICE = "nvidia-fabricmanager.service";

    /** HGX B200 and B300 show no switch on PCI, but a ConnectX bridge that has this text in its Vital Product Data. */
    public static final String BRIDGE_MARK = "SW_MNG";

    public static final int BRIDGE_VENDOR = 0x15b3;
    public static final String BRIDGE_DRIVER = "mlx5_core";

    private NvSwitch() {}

    /** True for GB100 and GB102, and for GB110 and whatever is newer. The numbers between them are those of PCIe cards. */
    public static boolean mayBeBehindBridge(DeviceId gpu) {
        return gpu.device() >> 8 == 0x29 || gpu.device() >= 0x3000;
    }
}
