package dev.gpunode.core.plan;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.node.ResolvedTarget.Card;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.Target;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.host.Fabric;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.NvSwitch;
import dev.gpunode.core.nvidia.Nvidia;
import java.util.List;
import java.util.Optional;

/** What a board with NVSwitches demands. Its GPUs form one fabric, which one driver and one Fabric Manager have to manage. */
final class NvSwitchBoard {
    private NvSwitchBoard() {}

    /**
     * Refuses a layout that splits the board, or that depends on switches that cannot be found.
     *
     * @param reached the node already has this layout, and keeps it
     */
    static Optional<StatusReason> blocker(String where, Host host, Target target, List<Card> cards, boolean reached) {
        var fabric = host.fabric();
        var leaving = host.gpusFor(Workload.PASSTHROUGH, cards);
        var staying = reached ? List.<Card>of() : staying(host, target, cards);
        boolean takesSwitches = target.passthrough().takesNvSwitches();
        if (leaving.isEmpty()) {
            return Optional.empty();
        }
        if (!fabric.unread().isEmpty() && (takesSwitches || !staying.isEmpty())) {
            return Optional.of(StatusReason.of(
                    Reason.HOST_UNREADABLE,
                    "It is unknown whether NVSwitches join the GPUs on " + where
                            + ", because the file vpd of the ConnectX function "
                            + Messages.some(fabric.unread())
                            + " in /sys/bus/pci/devices gave an error or no answer. Nothing was changed."
                            + " Run the agent as root, and look for VPD errors in the kernel log."));
        }
        if (fabric.exists() && !staying.isEmpty()) {
            return Optional.of(StatusReason.of(
                    Reason.UNSUPPORTED_PROFILE,
                    split(where, leaving, staying)
                            + " Nothing was changed. Give all of the node's GPUs one workload."));
        }
        return Optional.empty();
    }

    /** A {@link Warnings} rule: the GPUs are to stay with the host, which does not run Fabric Manager or has none to start. */
    static Optional<StatusReason> noManager(String where, Host host, ResolvedTarget target) {
        var stack = target.stack();
        if (stack == null || !host.fabric().lacksManager()) {
            return Optional.empty();
        }
        boolean driven = host.gpus().stream().anyMatch(gpu -> gpu.isOn(Nvidia.DRIVER));
        // A driver container starts its own, and a host's own cannot run before its GPUs are back.
        boolean missing = stack.driver() == Source.HOST
                ? driven || host.fabric().manager() == Fabric.Manager.ABSENT
                : target.uses(Workload.VGPU) && driven;
        return missing ? Optional.of(missingManager(where, host, target)) : Optional.empty();
    }

    /** The GPUs are on offer to pods, in which CUDA cannot start. A GPU in MIG mode uses no NVLink. */
    static Optional<StatusReason> unavailableReason(String where, Host host, ResolvedTarget target) {
        return host.fabric().lacksManager()
                        && host.gpusFor(Workload.CONTAINER, target.cards()).stream()
                                .anyMatch(gpu -> !(host.migOf(gpu) instanceof Mig.Capable mig && mig.enabled()))
                ? Optional.of(missingManager(where, host, target))
                : Optional.empty();
    }

    /** A {@link Warnings} rule: what a guest needs before CUDA starts in it, which gpunode can neither provide nor see. */
    static Optional<StatusReason> guestNeeds(String where, Host host, ResolvedTarget target) {
        var gpus = host.gpusFor(Workload.PASSTHROUGH, target.cards());
        var switches = host.switches();
        if (gpus.isEmpty() || switches.isEmpty()) {
            return Optional.empty();
        }
        var policy = target.assignment().target();
        var staying = staying(host, policy, target.cards());
        if (!staying.isEmpty()) {
            return Optional.empty();
        }
        boolean bridged = switches.stream().anyMatch(f -> f.id().vendor() == NvSwitch.BRIDGE_VENDOR);
        var named = (bridged ? "ConnectX functions that manage the NVSwitches" : "NVSwitches") + " ("
                + Messages.some(host.fabric().switches()) + ")";
        var programs = bridged ? "Fabric Manager and the NVLink Subnet Manager" : "Fabric Manager";
        if (policy.passthrough().takesNvSwitches()) {
            return Optional.of(StatusReason.of(
                    Reason.GUEST_NEEDS_FABRIC_MANAGER,
                    "On " + where + ", the " + named + " are passed through with the GPUs. Give one VM all "
                            + gpus.size()
                            + " GPUs and all " + switches.size() + " of those devices, and run " + programs
                            + " in it, to match its driver. Otherwise CUDA does not start there."));
        }
        return Optional.of(StatusReason.of(
                Reason.NV_SWITCHES_NOT_PASSED,
                "On " + where + ", the " + named
                        + " are not passed through with the GPUs, and gpunode runs no Fabric Manager for"
                        + " them, so CUDA may not start in a guest. For one VM with the whole board, set spec.passthrough.nvSwitches:"
                        + " Passthrough and run " + programs
                        + " in the guest. A VM with one GPU can turn NVLink off instead, with"
                        + " the module parameter NVreg_NvLinkDisable=1."));
    }

    /** The GPUs that the host keeps. An unmanaged one counts if the host drives it, or if it would lose its switches. */
    private static List<Card> staying(Host host, Target target, List<Card> cards) {
        return cards.stream()
                .filter(card -> host.has(card)
                        && (card.workload().needsNvidia()
                                || (card.workload() == Workload.UNMANAGED
                                        && (target.passthrough().takesNvSwitches()
                                                || host.at(card.address())
                                                        .filter(gpu -> gpu.isOn(Nvidia.DRIVER))
                                                        .isPresent()))))
                .toList();
    }

    private static String split(String where, List<PciFunction> leaving, List<Card> staying) {
        return "On " + where + ", GPU "
                + Messages.some(leaving.stream().map(PciFunction::address).toList())
                + " has workload Passthrough, but is joined by NVSwitch to GPU "
                + Messages.some(staying.stream().map(Card::address).toList())
                + " with another workload, and such a board cannot be split.";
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
                    + " there. If it fails, check that it has the version of the driver.";
        }
        return StatusReason.of(
                Reason.FABRIC_MANAGER_MISSING,
                "NVSwitches join the GPUs on " + where
                        + ", but Fabric Manager is not running, so CUDA cannot start on them. " + remedy);
    }
}
