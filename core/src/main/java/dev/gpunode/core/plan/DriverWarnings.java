package dev.gpunode.core.plan;

import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.node.ResolvedTarget.Card;
import dev.gpunode.api.policy.DriverSettings;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.nvidia.DriverImages;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.plan.stack.DriverTag;
import dev.gpunode.core.plan.state.DesiredHostState;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** The warnings of {@link DriverComponent}: whether the NVIDIA driver is likely to work on a host. */
record DriverWarnings(String where, Host host, ResolvedTarget target) {
    // NVIDIA's PCI device numbers rise with the architecture. These are the first numbers of two architectures.
    private static final int MAXWELL = 0x1340;

    private static final int BLACKWELL = 0x2900;

    private static final int LAST_BRANCH_FOR_KEPLER = 470;
    private static final int LAST_BRANCH_FOR_VOLTA = 580;

    List<StatusReason> all() {
        var warnings = new ArrayList<StatusReason>();
        if (DesiredHostState.managesDriver(target)) {
            noImage().ifPresent(warnings::add);
            unsignedModules().ifPresent(warnings::add);
        }
        var cards = target.cards().stream().filter(card -> card.workload().needsNvidia());
        cards.flatMap(card -> unsupportedGpu(card).stream()).findFirst().ifPresent(warnings::add);
        return warnings;
    }

    private Optional<StatusReason> noImage() {
        var os = host.installed().os();
        var settings = settings();
        if (os == null
                || !settings.image().equals(DriverImages.REPOSITORY)
                || String.valueOf(settings.version()).startsWith("sha256:")
                || DriverImages.existFor(os, settings.precompiled())) {
            return Optional.empty();
        }
        var kind = settings.precompiled() ? "precompiled driver" : "driver";
        var systems = settings.precompiled() ? DriverImages.PRECOMPILED_SYSTEMS : DriverImages.SYSTEMS;
        var alternative = DriverImages.existFor(os, false) ? ", or unset spec.driver.precompiled" : "";
        var message = """
                NVIDIA publishes no %s image for %s, which %s runs. It builds them for %s. Install the driver on the \
                host, or set spec.driver.image to an image that is built for this OS%s.\
                """.formatted(kind, os, where, systems, alternative);
        return Optional.of(StatusReason.of(Reason.NO_DRIVER_IMAGE, message, Remedy.edit("spec.driver.image")));
    }

    private Optional<StatusReason> unsignedModules() {
        var rule = host.installed().support().signatureRule();
        if (rule == null || settings().precompiled()) {
            return Optional.empty();
        }
        return Optional.of(StatusReason.of(Reason.SIGNED_MODULES_ONLY, """
                The kernel on %s loads only signed modules, because %s. A driver that is compiled on the node is not \
                signed. Use a precompiled driver image, install your distribution's signed driver on the host, or turn \
                that setting off.""".formatted(where, rule)));
    }

    private Optional<StatusReason> unsupportedGpu(Card card) {
        return whyUnsupported(card.deviceId())
                .map(why -> "GPU %s (%s) on %s %s".formatted(card.address(), card.deviceId(), where, why))
                .map(message -> StatusReason.of(Reason.GPU_NOT_SUPPORTED, message));
    }

    private Optional<String> whyUnsupported(DeviceId gpu) {
        int device = gpu.device();
        boolean managed = DesiredHostState.managesDriver(target);
        var version = managed ? settings().version() : host.driverVersion();
        int branch = Optional.ofNullable(version).flatMap(DriverTag::branchOf).orElse(0);
        int lastBranch = device < MAXWELL ? LAST_BRANCH_FOR_KEPLER : LAST_BRANCH_FOR_VOLTA;
        if (Nvidia.predatesTuring(gpu) && branch > lastBranch) {
            var architecture = device < MAXWELL ? "Kepler or older" : "Maxwell, Pascal or Volta";
            return Optional.of("""
                    is a %s card, which no driver after branch %s supports. The driver is of branch %s. Use an older \
                    branch on this node, or give that GPU workload Passthrough or Unmanaged.\
                    """.formatted(architecture, lastBranch, branch));
        }
        var type = managed ? settings().kernelModuleType() : DriverSettings.ModuleType.AUTO;
        if (Nvidia.predatesTuring(gpu) && type == DriverSettings.ModuleType.OPEN) {
            return Optional.of("""
                    is older than Turing, so the open kernel modules do not support it. Set kernelModuleType to Auto \
                    or Proprietary.""");
        }
        if (device >= BLACKWELL && type == DriverSettings.ModuleType.PROPRIETARY) {
            return Optional.of("""
                    is a Blackwell or newer card, which only the open kernel modules support. Set kernelModuleType to \
                    Auto or Open.""");
        }
        return Optional.empty();
    }

    private DriverSettings settings() {
        return target.assignment().software().driverFor(target.uses(Workload.VGPU));
    }
}
