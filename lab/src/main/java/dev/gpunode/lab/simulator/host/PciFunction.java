package dev.gpunode.lab.simulator.host;

import dev.gpunode.core.input.BadInputException;
import java.util.Optional;
import java.util.regex.Pattern;

/**
 * One PCI function of the hardware.
 *
 * @param bridge the address of the bridge that it sits behind
 */
public record PciFunction(
        String address, int vendor, int device, int classCode, int iommuGroup, Optional<String> bridge) {
    static final int NVIDIA = 0x10de;
    static final int MELLANOX = 0x15b3;
    static final int INFINIBAND = 0x020700;
    static final int NVME = 0x010802;
    static final int ETHERNET = 0x020000;
    static final int VGA = 0x030000;
    static final int CONTROLLER_3D = 0x030200;
    static final int AUDIO = 0x040300;
    static final int BRIDGE = 0x060400;
    static final int OTHER_BRIDGE = 0x068000;
    static final int USB = 0x0c0330;
    static final int UCSI = 0x0c8000;
    static final String ADDRESS = "[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\\.[0-7]";

    private static final Pattern PATTERN = Pattern.compile(ADDRESS);

    public PciFunction {
        checked(address);
    }

    public boolean isGpu() {
        return vendor == NVIDIA && (classCode == VGA || classCode == CONTROLLER_3D);
    }

    boolean isNvSwitch() {
        return vendor == NVIDIA && classCode == OTHER_BRIDGE;
    }

    /** Every InfiniBand function here belongs to the bridge that manages the NVSwitches of an HGX B200 or B300. */
    boolean isSwitchBridge() {
        return vendor == MELLANOX && classCode == INFINIBAND;
    }

    /** Whether this is a function of the card that has a function at that address. */
    boolean onCard(String other) {
        return PATTERN.matcher(other).matches() && slot(address).equals(slot(other));
    }

    PciFunction inGroup(int group) {
        return new PciFunction(address, vendor, device, classCode, group, bridge);
    }

    /** The address up to and including the dot. */
    static String slot(String address) {
        return checked(address).substring(0, address.length() - 1);
    }

    static int bus(String address) {
        return Integer.parseInt(checked(address).substring(5, 7), 16);
    }

    private static String checked(String address) {
        if (!PATTERN.matcher(address).matches()) {
            throw new BadInputException("'%s' is not a PCI address. Write it as 0000:41:00.0".formatted(address));
        }
        return address;
    }
}
