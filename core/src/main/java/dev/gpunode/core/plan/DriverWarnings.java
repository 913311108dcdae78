package dev.gpunode.core.plan;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.DriverSettings;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.nvidia.DriverImages;
import java.util.Optional;

/** The {@link Warnings} about the NVIDIA driver. */
final class DriverWarnings {
    // NVIDIA's PCI device numbers rise with the architecture. These are the first of each.
    private static final int MAXWELL = 0x1340;
    private static final int TURING = 0x1e00;
    private static final int BLACKWELL = 0x2900;

    private static final int LAST_BRANCH_FOR_KEPLER = 470;
    private static final int LAST_BRANCH_FOR_VOLTA = 580;

    private DriverWarnings() {}

    static Optional<StatusReason> noImage(String where, Host host, ResolvedTarget target) {
        var os = host.installed().os();
        var settings = settings(target);
        if (os == null
                || !DesiredHostState.managesDriver(target)
                || !settings.image().equals(DriverImages.REPOSITORY)
                || String.valueOf(settings.version()).startsWith("sha256:")
                || DriverImages.existFor(os, settings.precompiled())) {
            return Optional.empty();
        }
        return Optional.of(StatusReason.of(
                Reason.NO_DRIVER_IMAGE,
                "NVIDIA publishes no " + (settings.precompiled() ? "precompiled " : "") + "driver image for " + os
                        + ", which " + where + " runs. It builds them for "
                        + (settings.precompiled() ? DriverImages.PRECOMPILED_SYSTEMS : DriverImages.SYSTEMS)
                        + ". Install the driver on the host, or set spec.driver.image to an image that is built for this OS"
                        + (DriverImages.existFor(os, false) ? ", or unset spec.driver.precompiled." : ".")));
    }

    static Optional<StatusReason> unsignedModules(String where, Host host, ResolvedTarget target) {
        return Optional.ofNullable(host.installed().support().signatureRule())
                .filter(rule -> DesiredHostState.managesDriver(target)
                        && !settings(target).precompiled())
                .map(rule -> StatusReason.of(
                        Reason.SIGNED_MODULES_ONLY,
                        "The kernel on " + where + " loads only signed modules, because " + rule
                                + ", and a driver that is compiled on the node is not signed. Use a precompiled driver image,"
                                + " install your distribution's signed driver on the host, or turn that setting off."));
    }

    static Optional<StatusReason> unsupportedGpu(String where, Host host, ResolvedTarget target) {
        boolean managed = DesiredHostState.managesDriver(target);
        var settings = settings(target);
        var version = managed ? settings.version() : host.driverVersion();
        int branch = Optional.ofNullable(version).flatMap(DriverTag::branchOf).orElse(0);
        var type = managed ? settings.kernelModuleType() : DriverSettings.ModuleType.AUTO;
        return target.cards().stream()
                .filter(card -> card.workload().needsNvidia())
                .flatMap(card -> whyUnsupported(card.deviceId().device(), branch, type)
                        .map(why -> StatusReason.of(
                                Reason.GPU_NOT_SUPPORTED,
                                "GPU " + card.address() + " (" + card.deviceId() + ") on " + where + " " + why))
                        .stream())
                .findFirst();
    }

    private static Optional<String> whyUnsupported(int device, int branch, DriverSettings.ModuleType type) {
        int last = device < MAXWELL ? LAST_BRANCH_FOR_KEPLER : LAST_BRANCH_FOR_VOLTA;
        if (device < TURING && branch > last) {
            return Optional.of("is " + (device < MAXWELL ? "a Kepler or older" : "a Maxwell, Pascal or Volta")
                    + " card, which no driver after branch " + last + " supports, and the driver is of branch " + branch
                    + ". Use an older branch on this node, or give that GPU workload Passthrough or Unmanaged.");
        }
        if (device < TURING && type == DriverSettings.ModuleType.OPEN) {
            return Optional.of(
                    "is older than Turing, so the open kernel modules do not support it. Set kernelModuleType to Auto or Proprietary.");
        }
        return device >= BLACKWELL && type == DriverSettings.ModuleType.PROPRIETARY
                ? Optional.of(
                        "is a Blackwell or newer card, which only the open kernel modules support. Set kernelModuleType to Auto or Open.")
                : Optional.empty();
    }

    private static DriverSettings settings(ResolvedTarget target) {
        return target.assignment().target().software().driverFor(target.uses(Workload.VGPU));
    }
}
