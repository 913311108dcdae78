package dev.gpunode.core.plan;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.GpuPartitioning;
import dev.gpunode.api.node.ResolvedTarget.Card;
import dev.gpunode.api.policy.Consent;
import dev.gpunode.api.policy.MigStrategy;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.Target;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.DriverContainer;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.Vfio;
import dev.gpunode.core.nvidia.Nvidia;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Finds what makes a host unfit for a layout, before anything is evicted, paused or written. */
record PreflightChecks(String where, Host host, LastAppliedState past, Target target, List<Card> cards) {

    /** The rules' addresses and indexes that name no GPU. A device id may be on another node, so is not judged here. */
    static List<StatusReason> unmatched(String where, Host host, Target target) {
        var gpus = host.gpus();
        if (gpus.isEmpty()) {
            return List.of(StatusReason.of(
                    Reason.NO_GPU_MATCHED,
                    "There is no NVIDIA GPU on " + where + ". Attach one, or narrow the policy's nodeSelector."));
        }
        var addresses = gpus.stream().map(PciFunction::address).toList();
        var names = new ArrayList<String>();
        for (var rule : target.gpus()) {
            rule.match().addresses().stream()
                    .filter(a -> !addresses.contains(a))
                    .forEach(a -> names.add("address " + a));
            rule.match().indexes().stream().filter(i -> i >= gpus.size()).forEach(i -> names.add("index " + i));
        }
        if (names.isEmpty()) {
            return List.of();
        }
        var present = IntStream.range(0, gpus.size())
                .mapToObj(i -> addresses.get(i) + " (index " + i + ")")
                .collect(Collectors.joining(", "));
        return finding(
                Reason.NO_GPU_MATCHED,
                names,
                "spec.gpus names %s, but the GPUs on " + where + " are " + present
                        + ". Nothing was changed. Correct the rule, or narrow the policy's nodeSelector.");
    }

    List<StatusReason> blockers() {
        return Stream.of(
                        silent(),
                        iommu(),
                        groups(),
                        fabric(),
                        vfio(),
                        nvidiaHolds(),
                        foreignVgpuManager(),
                        console(),
                        virtualFunctions(),
                        nvidiaUnloaded(),
                        partitions(),
                        migStrategy())
                .flatMap(Collection::stream)
                .toList();
    }

    private List<StatusReason> silent() {
        var silent = host.gpus().stream()
                .filter(gpu -> !gpu.responding()
                        && past.cardOf(gpu).isEmpty()
                        && cards.stream().anyMatch(c -> c.address().equals(gpu.address()) && !host.has(c)))
                .toList();
        return about(
                Reason.DEVICE_MISSING,
                silent,
                "has fallen off the bus. Reboot the node, or give that GPU workload Unmanaged.");
    }

    private List<StatusReason> iommu() {
        return about(
                Reason.NO_IOMMU,
                Stream.concat(
                                gpus(Workload.PASSTHROUGH).stream(),
                                gpus(Workload.VGPU).stream()
                                        .filter(gpu -> host.vgpusOf(gpu).neededFunctions() > 0))
                        .filter(gpu -> gpu.iommuGroup() == null)
                        .toList(),
                "has no IOMMU group, so no VM can be given it. Nothing was changed. Enable VT-d or AMD-Vi in the"
                        + " firmware, add intel_iommu=on to the kernel command line on Intel, and reboot.");
    }

    /** A VM can open a group only if no member is on a host driver. */
    private List<StatusReason> groups() {
        var planned = new HashMap<PciAddress, Optional<String>>();
        cards.forEach(card -> card.functions().forEach(b -> planned.put(b.address(), Optional.ofNullable(b.driver()))));
        return Stream.concat(gpus(Workload.PASSTHROUGH).stream(), passedSwitches().stream())
                .filter(gpu -> !host.neighboursOf(gpu).isEmpty())
                .map(gpu -> {
                    var strangers = host.neighboursOf(gpu).stream()
                            .flatMap(f -> planned
                                    .getOrDefault(f.address(), Optional.ofNullable(f.driver()))
                                    .filter(driver -> !Vfio.isDriver(driver) && !driver.equals("pci-stub"))
                                    .map(driver ->
                                            f.address() + " (" + (f.isGpu() ? "a GPU" : f.id()) + " on " + driver + ")")
                                    .stream())
                            .toList();
                    return finding(
                            Reason.SHARED_IOMMU_GROUP,
                            strangers,
                            (gpu.isGpu() ? "GPU " : "NVSwitch function ") + gpu.address() + " on " + where
                                    + " shares IOMMU group " + gpu.iommuGroup()
                                    + " with %s, so no VM could open it. Nothing was changed. Move the card to another slot,"
                                    + " or pass the whole group through: list other devices in spec.passthrough.groupNeighbours,"
                                    + " and give other GPUs workload Passthrough.");
                })
                .flatMap(Collection::stream)
                .toList();
    }

    private List<StatusReason> vfio() {
        return about(
                Reason.VFIO_UNAVAILABLE,
                moving(Workload.PASSTHROUGH).stream()
                        .filter(gpu -> !host.vfioInstalled())
                        .toList(),
                "needs the vfio-pci module, which the running kernel lacks. Nothing was changed. Install the"
                        + " kernel's extra modules.");
    }

    private List<StatusReason> nvidiaHolds() {
        var held = moving(Workload.PASSTHROUGH).stream()
                .filter(gpu -> gpu.isOn(Nvidia.DRIVER))
                .toList();
        if (held.isEmpty()) {
            return List.of();
        }
        var version = Objects.requireNonNullElse(host.driverVersion(), "of unknown version");
        if (host.container().running() == DriverContainer.Running.FOREIGN) {
            return about(
                    Reason.CONFLICTING_MANAGER,
                    held,
                    "is bound to NVIDIA driver " + version + " from another operator's driver container. Nothing was"
                            + " changed. Take that driver pod off the node first.");
        }
        return about(
                Reason.HOST_DRIVER_PRESENT,
                held.stream()
                        .filter(gpu -> needsConsent(gpu)
                                && past.hasHostDriver(host)
                                && target.passthrough().hostDriver() == Consent.REFUSE)
                        .toList(),
                "is bound to NVIDIA driver " + version + ", installed on the host. Nothing was changed. Set"
                        + " spec.passthrough.hostDriver: TakeOver to move it with no reboot; or remove the driver"
                        + " from the host, or keep it with workload: Container.");
    }

    private List<StatusReason> console() {
        return about(
                Reason.CONSOLE_GPU,
                Stream.concat(
                                moving(Workload.PASSTHROUGH).stream(),
                                movingToNvidia().stream().filter(gpu -> gpu.driver() != null))
                        .filter(gpu -> needsConsent(gpu)
                                && gpu.address().equals(host.console().gpu())
                                && target.passthrough().consoleGpu() == Consent.REFUSE)
                        .toList(),
                "shows the host's console. Nothing was changed. Set spec.passthrough.consoleGpu: TakeOver to give"
                        + " the console up, or give that GPU workload Unmanaged.");
    }

    private List<StatusReason> virtualFunctions() {
        return about(
                Reason.DEVICE_IN_USE,
                Stream.concat(moving(Workload.PASSTHROUGH).stream(), moving(Workload.CONTAINER).stream())
                        .filter(gpu -> gpu.virtualFunctions() > 0
                                && cards.stream()
                                        .noneMatch(card -> card.address().equals(gpu.address())
                                                && card.division()
                                                        .map(GpuPartitioning::vgpu)
                                                        .isPresent()))
                        .toList(),
                "has virtual functions enabled. Nothing was changed. Stop what uses them, and write 0 to its"
                        + " sriov_numvfs.");
    }

    private List<StatusReason> fabric() {
        return NvSwitchBoard.blocker(where, host, target, cards, keepsItsLayout()).stream()
                .toList();
    }

    /** A node is not refused what it already has, or it could not put that back after a reboot. */
    private boolean keepsItsLayout() {
        var applied = past.applied();
        return applied != null
                && applied.assignment().target().passthrough().equals(target.passthrough())
                && cards.stream()
                        .allMatch(card -> applied.cards().stream()
                                .anyMatch(had ->
                                        had.address().equals(card.address()) && had.workload() == card.workload()));
    }

    /** It runs sriov-manage for all GPUs at each start and stop, and nothing says that this spares a GPU on VFIO. */
    private List<StatusReason> foreignVgpuManager() {
        boolean runs = host.container().running() == DriverContainer.Running.FOREIGN
                && (host.modules().containsKey(Nvidia.VGPU_MODULE)
                        || !gpus(Workload.VGPU).isEmpty());
        return about(
                Reason.CONFLICTING_MANAGER,
                runs && !keepsItsLayout()
                        ? gpus(Workload.PASSTHROUGH).stream()
                                .filter(gpu -> !gpu.isOn(Nvidia.DRIVER))
                                .toList()
                        : List.of(),
                "could be taken from its VM by another operator's vGPU manager, which runs sriov-manage for all GPUs. Nothing was"
                        + " changed. Take that pod off the node, or give all GPUs workload Vgpu.");
    }

    private List<StatusReason> nvidiaUnloaded() {
        if (host.loadedDriver(Nvidia.DRIVER).isPresent()
                || past.stack().filter(stack -> stack.driver() == Source.HOST).isEmpty()
                || host.installed().driverRoot() == null) {
            return List.of();
        }
        // Someone unloaded it, perhaps to upgrade it. Loading it again would get in their way.
        return about(
                Reason.DRIVER_NOT_LOADED,
                movingToNvidia().stream()
                        .filter(gpu -> gpu.driver() == null
                                && past.verifiedThisBoot()
                                && past.cardOf(gpu)
                                        .filter(card -> card.workload().needsNvidia())
                                        .isPresent())
                        .toList(),
                "has no driver, because the host's nvidia module was unloaded. Run modprobe nvidia there, or reboot.");
    }

    /** Cards of one model all fail alike, so the first speaks for them. */
    private List<StatusReason> partitions() {
        var offers = PartitionPlanner.of(DesiredHostState.present(cards, host), host, DeviceUsage.NOTHING).stream()
                .map(PartitionValidator::new)
                .toList();
        var refusals = offers.stream()
                .map(offer -> offer.refusal()
                        .map(why -> StatusReason.of(
                                Reason.UNSUPPORTED_PROFILE,
                                "On " + where + ", " + why
                                        + ". Nothing was changed. Correct the policy's vgpu or mig.")))
                .flatMap(Optional::stream)
                .toList();
        // A GPU on its way off the driver may be hidden by the unbind lock of an earlier try. The transition can tell.
        var staying = offers.stream()
                .filter(offer -> cards.stream()
                        .anyMatch(card -> card.workload().needsNvidia()
                                && card.address().equals(offer.card().gpu().address())))
                .toList();
        var problems = staying.stream()
                .map(offer -> offer.problem()
                        .map(problem -> StatusReason.of(
                                Reason.HOST_UNREADABLE,
                                "How GPU " + offer.card().gpu().address() + " on " + where
                                        + " is divided cannot be read: " + problem + ". Make nvidia-smi work there.")))
                .flatMap(Optional::stream)
                .toList();
        var all = Stream.concat(refusals.stream(), problems.stream()).toList();
        return all.subList(0, Math.min(1, all.size()));
    }

    private List<StatusReason> migStrategy() {
        if (target.software().migStrategy() != MigStrategy.SINGLE) {
            return List.of();
        }
        var layouts = cards.stream()
                .filter(card -> card.workload() == Workload.CONTAINER)
                .map(card -> card.division()
                        .map(GpuPartitioning::instances)
                        .orElse(Map.of())
                        .keySet())
                .distinct()
                .toList();
        boolean alike = layouts.size() <= 1 && layouts.stream().allMatch(profiles -> profiles.size() <= 1);
        return alike
                ? List.of()
                : List.of(
                        StatusReason.of(
                                Reason.UNSUPPORTED_PROFILE,
                                "With migStrategy Single, every Container GPU on " + where
                                        + " needs the same one MIG profile. Nothing was changed. Set spec.migStrategy: Mixed."));
    }

    /** A kept GPU only goes back to where an earlier revision was allowed to move it. */
    private boolean needsConsent(PciFunction gpu) {
        return cards.stream()
                .noneMatch(card -> card.staysAsItWas() && card.address().equals(gpu.address()));
    }

    /** One function speaks for each bridge. */
    private List<PciFunction> passedSwitches() {
        var switches = host.switches();
        var firsts = switches.stream()
                .filter(f -> switches.subList(0, switches.indexOf(f)).stream()
                        .noneMatch(earlier -> earlier.address().sharesSlotWith(f.address())))
                .toList();
        return target.passthrough().takesNvSwitches()
                        && !gpus(Workload.PASSTHROUGH).isEmpty()
                ? firsts
                : List.of();
    }

    private List<PciFunction> movingToNvidia() {
        return Stream.concat(moving(Workload.CONTAINER).stream(), moving(Workload.VGPU).stream())
                .toList();
    }

    private List<PciFunction> gpus(Workload workload) {
        return host.gpusFor(workload, cards);
    }

    private List<PciFunction> moving(Workload workload) {
        return gpus(workload).stream()
                .filter(gpu -> !gpu.isOn(workload.needsNvidia() ? Nvidia.DRIVER : gpu.vfioModule()))
                .toList();
    }

    private List<StatusReason> about(Reason reason, List<PciFunction> gpus, String predicate) {
        if (gpus.isEmpty()) {
            return List.of();
        }
        var addresses = gpus.stream().map(PciFunction::address).toList();
        var subject = addresses.size() == 1 ? "GPU %s" : "Each of the GPUs %s";
        return finding(reason, addresses, subject + " on " + where + " " + predicate);
    }

    private static List<StatusReason> finding(Reason reason, List<?> subjects, String message) {
        return subjects.isEmpty()
                ? List.of()
                : List.of(StatusReason.of(reason, message.replace("%s", Messages.some(subjects))));
    }
}
