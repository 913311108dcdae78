package dev.gpunode.core.health;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.host.Fabric;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.Nvidia;
import java.util.List;
import java.util.Optional;

/** Which GPUs must be reset together. Source: nvidia-smi(1), --gpu-reset. PCI device numbers rise with the architecture. */
public final class ResetRules {
    private static final int FIRST_HOPPER = 0x2300;

    private ResetRules() {}

    /** Returns the GPU and those that the same command must reset. The result is empty if only a reboot can reset it. */
    static Optional<List<PciAddress>> groupOf(PciFunction gpu, Host host, HealthReading reading) {
        var group = List.of(gpu);
        if (needsWholeBoard(gpu, host.fabric())) {
            group = sameModel(gpu, host);
        } else if (dependsOnLinks(gpu, host) && mayBeLinked(gpu, reading)) {
            group = sameModel(gpu, host).stream()
                    .filter(peer -> mayBeLinked(peer, reading))
                    .toList();
        }
        // nvidia-smi cannot reset a peer that is lost, or that is on another driver.
        return group.stream().allMatch(member -> member.responding() && member.isOn(Nvidia.DRIVER))
                ? Optional.of(PciFunction.addresses(group))
                : Optional.empty();
    }

    /** Before Ampere, a GPU with active NVLinks can be reset only together with its peers. */
    public static boolean dependsOnLinks(PciFunction gpu, Host host) {
        return hasEarlyNvLink(gpu.id().device()) && sameModel(gpu, host).size() > 1;
    }

    /** GP100, and from GV100 to the last TU104 before the T4. */
    private static boolean hasEarlyNvLink(int device) {
        return (device >= 0x15f0 && device <= 0x15ff) || (device >= 0x1d81 && device < 0x1eb8);
    }

    /** Behind NVSwitches, one Volta GPU can never be reset alone, and one Ampere GPU only while Fabric Manager is running. */
    private static boolean needsWholeBoard(PciFunction gpu, Fabric fabric) {
        if (!fabric.exists()
                || fabric.manager() == Fabric.Manager.NOT_NEEDED
                || gpu.id().device() >= FIRST_HOPPER) {
            return false;
        }
        return hasEarlyNvLink(gpu.id().device()) || fabric.manager() != Fabric.Manager.RUNNING;
    }

    private static boolean mayBeLinked(PciFunction gpu, HealthReading reading) {
        return reading.nvLinks().getOrDefault(gpu.address(), true);
    }

    private static List<PciFunction> sameModel(PciFunction gpu, Host host) {
        return host.select(other -> other.isGpu() && other.id().equals(gpu.id()));
    }
}
