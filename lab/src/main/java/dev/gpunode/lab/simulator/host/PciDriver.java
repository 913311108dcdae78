package dev.gpunode.lab.simulator.host;

import java.util.List;

/** A PCI driver and the devices that it lists. */
record PciDriver(String name, String module, Kind kind, List<DeviceMatch> ids) {
    static final int ANY = -1;

    enum Kind {
        NVIDIA,
        NOUVEAU,
        SOUND,
        /** Takes a device only when an override or a dynamic id says so. */
        VFIO,
        /** Does no DMA, and so leaves an IOMMU group viable. */
        PASSIVE,
        OTHER;

        boolean doesHostDma() {
            return this != VFIO && this != PASSIVE;
        }
    }

    record DeviceMatch(int vendor, int device, int classCode) {
        boolean matches(PciFunction function) {
            return (vendor == ANY || vendor == function.vendor())
                    && (device == ANY || device == function.device())
                    && (classCode == ANY || classCode == function.classCode());
        }

        /** As {@code modules.alias} spells it, after the bus name. */
        String pattern() {
            return "v%sd%ssv*sd*%s".formatted(field(vendor), field(device), classPattern());
        }

        private String classPattern() {
            return classCode == ANY
                    ? "bc*sc*i*"
                    : "bc%02Xsc%02Xi%02X*".formatted(classCode >> 16, (classCode >> 8) & 0xff, classCode & 0xff);
        }

        private static String field(int value) {
            return value == ANY ? "*" : "%08X".formatted(value);
        }
    }

    boolean lists(PciFunction function) {
        return ids.stream().anyMatch(id -> id.matches(function));
    }
}
