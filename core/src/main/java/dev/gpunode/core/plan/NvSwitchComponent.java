package dev.gpunode.core.plan;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.node.ResolvedTarget.Card;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.host.Fabric;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.NvSwitch;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** Checks a board with NVSwitches. Its GPUs form one fabric, which one driver and one Fabric Manager must manage. */
final class NvSwitchComponent implements Component {
    @Override
    public List<StatusReason> warnings(Preflight preflight) {
        return Stream.concat(managerWarning(preflight).stream(), guestWarning(preflight).stream())
                .toList();
    }

    /** Without Fabric Manager, CUDA cannot start in a pod. A GPU in MIG mode does not use NVLink, and so is not affected. */
    @Override
    public Optional<StatusReason> unavailableReason(NodeReadiness node, Map<String, Long> advertised) {
        var host = node.host();
        var withNvLink = node.gpus(Workload.CONTAINER).stream()
                .filter(gpu -> !host.migOf(gpu).inMigMode());
        boolean affected = host.fabric().lacksManager() && withNvLink.findAny().isPresent();
        return affected ? Optional.of(missingManager(node.where(), host, node.target())) : Optional.empty();
    }

    /** Refuses bindings that split the board, or that depend on switches that cannot be identified. */
    static Optional<StatusReason> splitBoard(Preflight preflight) {
        var fabric = preflight.host().fabric();
        var leaving = preflight.gpus(Workload.PASSTHROUGH);
        if (leaving.isEmpty()) {
            return Optional.empty();
        }
        var staying = preflight.keepsItsWorkloads() ? List.of() : stayingOnHost(preflight);
        if (!fabric.unread().isEmpty() && (takesSwitches(preflight) || !staying.isEmpty())) {
            return Optional.of(StatusReason.of(
                    Reason.HOST_UNREADABLE, """
                    It is unknown whether NVSwitches join the GPUs on %s, because the file vpd of the ConnectX \
                    function %s in /sys/bus/pci/devices gave an error or no answer. Nothing was changed. Run the agent \
                    as root, and look for VPD errors in the kernel log.\
                    """.formatted(preflight.where(), Messages.some(fabric.unread()))));
        }
        if (!fabric.exists() || staying.isEmpty()) {
            return Optional.empty();
        }
        var message = """
                On %s, GPU %s has workload Passthrough, but is joined by NVSwitch to GPU %s with another workload. \
                Such a board cannot be split. Nothing was changed. Give all GPUs of the node the same workload.\
                """.formatted(preflight.where(), PciFunction.names(leaving), Messages.some(staying));
        return Optional.of(StatusReason.of(Reason.UNSUPPORTED_PROFILE, message, Remedy.edit("spec.gpus")));
    }

    /** A driver container starts its own Fabric Manager. The host's cannot run before the GPUs are on the driver. */
    private static Optional<StatusReason> managerWarning(Preflight preflight) {
        var host = preflight.host();
        var target = preflight.target();
        var stack = target.stack();
        if (stack == null || !host.fabric().lacksManager()) {
            return Optional.empty();
        }
        boolean bound = !host.gpusOnNvidia().isEmpty();
        boolean missing = stack.driver() == Source.HOST
                ? bound || host.fabric().manager() == Fabric.Manager.ABSENT
                : bound && target.uses(Workload.VGPU);
        return missing ? Optional.of(missingManager(preflight.where(), host, target)) : Optional.empty();
    }

    /** Says what a guest needs before CUDA starts in it. gpunode can neither provide nor check that. */
    private static Optional<StatusReason> guestWarning(Preflight preflight) {
        var gpus = preflight.gpus(Workload.PASSTHROUGH);
        var switches = preflight.host().switches();
        if (gpus.isEmpty() || switches.isEmpty() || !stayingOnHost(preflight).isEmpty()) {
            return Optional.empty();
        }
        boolean bridged = switches.stream().anyMatch(f -> f.id().vendor() == NvSwitch.BRIDGE_VENDOR);
        var kind = bridged ? "ConnectX functions that manage the NVSwitches" : "NVSwitches";
        var subject = "On %s, the %s (%s)".formatted(preflight.where(), kind, PciFunction.names(switches));
        var programs = bridged ? "Fabric Manager and the NVLink Subnet Manager" : "Fabric Manager";
        if (takesSwitches(preflight)) {
            return Optional.of(StatusReason.of(
                    Reason.GUEST_NEEDS_FABRIC_MANAGER, """
                    %s are passed through with the GPUs. Give one VM all %s GPUs and all %s of those devices, and run \
                    %s in it, in the version of its driver. Otherwise CUDA does not start there.\
                    """.formatted(subject, gpus.size(), switches.size(), programs)));
        }
        var message = """
                %s are not passed through with the GPUs, and gpunode runs no Fabric Manager for them, so CUDA may not \
                start in a guest. For one VM with the whole board, set spec.passthrough.nvSwitches: Passthrough and \
                run %s in the guest. A VM with one GPU can turn NVLink off instead, with the module parameter \
                NVreg_NvLinkDisable=1.""".formatted(subject, programs);
        var remedy = Remedy.set("spec.passthrough.nvSwitches", "Passthrough");
        return Optional.of(StatusReason.of(Reason.NV_SWITCHES_NOT_PASSED, message, remedy));
    }

    /** An unmanaged GPU counts if it is on the NVIDIA driver, or if it would lose its switches. */
    private static List<PciAddress> stayingOnHost(Preflight preflight) {
        var onNvidia = PciFunction.addresses(preflight.host().gpusOnNvidia());
        boolean all = takesSwitches(preflight);
        var others = preflight.cards().stream().filter(it -> it.workload() != Workload.PASSTHROUGH);
        var staying = others.filter(it -> it.workload().needsNvidia() || all || onNvidia.contains(it.address()));
        return staying.filter(preflight.host()::has).map(Card::address).toList();
    }

    private static boolean takesSwitches(Preflight preflight) {
        return preflight.policy().passthrough().takesNvSwitches();
    }

    private static StatusReason missingManager(String where, Host host, ResolvedTarget target) {
        var stack = target.stack();
        String remedy;
        if (stack != null && stack.driver() != Source.HOST) {
            remedy = "Read the log of the driver's pod, and use an image that starts Fabric Manager.";
        } else if (host.fabric().manager() == Fabric.Manager.ABSENT) {
            remedy = "Install it on the host, in the version of the driver, and enable " + NvSwitch.MANAGER_SERVICE
                    + ".";
        } else {
            remedy = "Start " + NvSwitch.MANAGER_SERVICE
                    + " there. If it fails, check that it has the driver's version.";
        }
        return StatusReason.of(Reason.FABRIC_MANAGER_MISSING, """
                NVSwitches join the GPUs on %s, but Fabric Manager is not running, so CUDA cannot start on them. %s\
                """.formatted(where, remedy));
    }
}
