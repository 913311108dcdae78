package dev.gpunode.core.host;

import dev.gpunode.api.hardware.PciAddress;

/** Paths in sysfs, relative to the root directory of the host. */
public final class Sysfs {
    public static final String DEVICES = "sys/bus/pci/devices";
    public static final String DRIVERS = "sys/bus/pci/drivers";
    public static final String MDEVS = "sys/bus/mdev/devices";
    public static final String CONSOLES = "sys/class/vtconsole";

    // These two are attributes of a PCI function.
    public static final String MDEV_TYPES = "mdev_supported_types";
    public static final String VGPU_TYPE = "nvidia/current_vgpu_type";

    private Sysfs() {}

    public static String attribute(PciAddress address, String name) {
        return DEVICES + "/" + address + "/" + name;
    }
}
