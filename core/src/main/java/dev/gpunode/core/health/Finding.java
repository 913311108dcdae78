package dev.gpunode.core.health;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.policy.FaultClass;
import java.time.Instant;
import java.time.temporal.ChronoUnit;

/**
 * Something that the kernel log, nvidia-smi or sysfs says about a device.
 *
 * @param faultClass the class without the policy's overrides
 * @param description a short phrase. It never quotes text that a process can choose, such as the name of a process
 */
public record Finding(Key key, FaultClass faultClass, String description) {

    /** Findings with the same key are the same fault. */
    public record Key(PciAddress device, Fault.Origin source, String code) {

        public static Key of(Fault fault) {
            return new Key(fault.device(), fault.source(), fault.code());
        }
    }

    public static Finding of(
            PciAddress device, Fault.Origin source, String code, FaultClass faultClass, String description) {
        return new Finding(new Key(device, source, code), faultClass, description);
    }

    Fault asFault(FaultClass effectiveClass, Instant now) {
        return new Fault(
                key.device, key.source, key.code, effectiveClass, now.truncatedTo(ChronoUnit.SECONDS), description);
    }
}
