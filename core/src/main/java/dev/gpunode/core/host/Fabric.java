package dev.gpunode.core.host;

import dev.gpunode.api.hardware.PciAddress;
import java.util.List;

/**
 * The NVSwitches that join the GPUs of an HGX or DGX board.
 *
 * @param switches the switches themselves, or the ConnectX functions that manage them where PCI does not show them
 * @param unread the ConnectX functions that may be such a bridge, but whose Vital Product Data could not be read
 */
public record Fabric(List<PciAddress> switches, List<PciAddress> unread, Manager manager) {
    public static final Fabric NONE = new Fabric(List.of(), List.of(), Manager.NOT_NEEDED);

    /** The state of Fabric Manager. */
    public enum Manager {
        RUNNING,
        /** It is installed on the host, and serves no GPU now. */
        STOPPED,
        /** It is not installed on the host, and serves no GPU now. */
        ABSENT,
        /** Some processes cannot be inspected. */
        UNKNOWN,
        /** There are no switches, or the driver was loaded with NVLink turned off. */
        NOT_NEEDED
    }

    public boolean exists() {
        return !switches.isEmpty();
    }

    public boolean has(PciFunction function) {
        return switches.contains(function.address());
    }

    public boolean lacksManager() {
        return manager == Manager.STOPPED || manager == Manager.ABSENT;
    }
}
