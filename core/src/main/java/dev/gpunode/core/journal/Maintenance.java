package dev.gpunode.core.journal;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Purpose;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The work of a transition that does not lead to the assigned revision.
 *
 * @param devices the faulty devices that it repairs
 * @param resets the GPUs that one command resets
 * @param request the value of the annotation that asked for the reboot
 * @param done true once the GPUs have been reset, or the host has rebooted
 */
public record Maintenance(
        Purpose purpose,
        List<PciAddress> devices,
        List<PciAddress> resets,
        @Nullable String request,
        boolean done) {
    public static final Maintenance ROLLBACK = new Maintenance(Purpose.ROLLBACK, List.of(), List.of(), null, false);

    public static Maintenance reset(List<PciAddress> devices, List<PciAddress> together) {
        return new Maintenance(Purpose.RESET, devices, together, null, false);
    }

    public static Maintenance reboot(Purpose purpose, List<PciAddress> devices, @Nullable String request) {
        return new Maintenance(purpose, devices, List.of(), request, false);
    }

    public Maintenance asDone() {
        return new Maintenance(purpose, devices, resets, request, true);
    }

    /** Returns the GPUs that have yet to be reset. */
    public List<PciAddress> pendingResets() {
        return done ? List.of() : resets;
    }
}
