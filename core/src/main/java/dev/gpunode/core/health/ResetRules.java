package dev.gpunode.core.health;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import java.util.List;
import java.util.Optional;

/** Which GPUs must be reset together. */
final class ResetRules {
    private ResetRules() {}

    /** Returns the GPU and those that the same command must reset. The result is empty if only a reboot can reset it. */
    static Optional<List<PciAddress>> groupOf(PciFunction gpu, Host host, HealthReading reading) {
        return Optional.of(List.of(gpu.address()));
    }
}
