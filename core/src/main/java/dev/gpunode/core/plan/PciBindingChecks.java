package dev.gpunode.core.plan;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.GpuPartitioning;
import dev.gpunode.api.node.ResolvedTarget.Card;
import dev.gpunode.api.policy.Consent;
import dev.gpunode.api.policy.Passthrough;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.host.DriverContainer.Running;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.Vfio;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.plan.state.LastAppliedState;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The preflight checks of {@link PciBindingComponent}: whether each GPU can and may move to the driver that it needs. */
final class PciBindingChecks {
    private final Preflight preflight;
    private final Host host;
    private final LastAppliedState past;
    private final Passthrough settings;
    private final List<PciFunction> passedThrough;
    private final List<PciFunction> movingToVfio;
    private final List<PciFunction> movingToNvidia;
    private final List<StatusReason> blockers = new ArrayList<>();

    PciBindingChecks(Preflight preflight) {
        this.preflight = preflight;
        host = preflight.host();
        past = preflight.past();
        settings = preflight.policy().passthrough();
        passedThrough = preflight.gpus(Workload.PASSTHROUGH);
        movingToVfio = passedThrough.stream()
                .filter(gpu -> !gpu.isOn(gpu.vfioModule()))
                .toList();
        movingToNvidia = both(preflight.gpus(Workload.CONTAINER), preflight.gpus(Workload.VGPU))
                .filter(gpu -> !gpu.isOn(Nvidia.DRIVER))
                .toList();
    }

    List<StatusReason> blockers() {
        checkResponding();
        checkIommu();
        both(passedThrough, passedSwitches()).forEach(this::checkIommuGroup);
        NvSwitchComponent.splitBoard(preflight).ifPresent(blockers::add);
        checkVfio();
        checkNvidiaDriver();
        checkForeignVgpuManager();
        checkConsole();
        checkVirtualFunctions();
        checkUnloadedDriver();
        return blockers;
    }

    private void checkResponding() {
        var gpus = host.gpus().stream()
                .filter(gpu ->
                        !gpu.responding() && past.cardOf(gpu).isEmpty() && hasCard(gpu, card -> !host.has(card)));
        var problem = "has fallen off the bus. Reboot the node, or give that GPU workload Unmanaged.";
        refuse(Reason.DEVICE_MISSING, gpus, problem);
    }

    private void checkIommu() {
        var withFunctions = preflight.gpus(Workload.VGPU).stream()
                .filter(gpu -> host.vgpusOf(gpu).neededFunctions() > 0);
        var gpus = both(passedThrough, withFunctions.toList()).filter(gpu -> gpu.iommuGroup() == null);
        refuse(Reason.NO_IOMMU, gpus, """
                has no IOMMU group, so it cannot be given to a VM. Nothing was changed. Enable VT-d, AMD-Vi or Arm's SMMU in the \
                firmware, add intel_iommu=on to the kernel command line on Intel, and reboot.""");
    }

    /** A VM can open an IOMMU group only if no member is on a host driver. */
    private void checkIommuGroup(PciFunction function) {
        var others = new ArrayList<String>();
        for (var neighbour : host.neighboursOf(function)) {
            var driver = plannedDriver(neighbour);
            if (driver != null && !Vfio.isDriver(driver) && !driver.equals("pci-stub")) {
                others.add("%s (%s on %s)"
                        .formatted(neighbour.address(), neighbour.isGpu() ? "a GPU" : neighbour.id(), driver));
            }
        }
        if (!others.isEmpty()) {
            var subject = (function.isGpu() ? "GPU " : "NVSwitch function ") + function.address();
            var message = """
                    %s on %s shares IOMMU group %s with %s, so no VM could open it. Nothing was changed. Move the card \
                    to another slot, or pass the whole group through: list other devices in \
                    spec.passthrough.groupNeighbours, and give other GPUs workload Passthrough.\
                    """.formatted(subject, preflight.where(), function.iommuGroup(), Messages.some(others));
            blockers.add(StatusReason.of(
                    Reason.SHARED_IOMMU_GROUP, message, Remedy.edit("spec.passthrough.groupNeighbours")));
        }
    }

    private void checkVfio() {
        refuse(Reason.VFIO_UNAVAILABLE, movingToVfio.stream().filter(gpu -> !host.vfioInstalled()), """
                needs the vfio-pci module, which the running kernel does not have. Nothing was changed. Install the \
                kernel's extra modules.""");
    }

    private void checkNvidiaDriver() {
        var gpus = movingToVfio.stream().filter(gpu -> gpu.isOn(Nvidia.DRIVER));
        var version = Objects.toString(host.driverVersion(), "of unknown version");
        if (host.container().running() == Running.FOREIGN) {
            refuse(Reason.CONFLICTING_MANAGER, gpus, """
                    is bound to NVIDIA driver %s from another operator's driver container. Nothing was changed. Remove \
                    that driver pod from the node first.""".formatted(version));
        } else if (past.hasHostDriver(host) && settings.hostDriver() == Consent.REFUSE) {
            var problem = """
                    is bound to NVIDIA driver %s, installed on the host. Nothing was changed. Set \
                    spec.passthrough.hostDriver: TakeOver to move it without a reboot. You can also remove the driver \
                    from the host, or keep it with workload: Container.""".formatted(version);
            var remedy = Remedy.set("spec.passthrough.hostDriver", "TakeOver");
            refuse(Reason.HOST_DRIVER_PRESENT, gpus.filter(this::needsConsent), problem, remedy);
        }
    }

    /** That manager runs sriov-manage for all GPUs when it starts or stops, and is not known to skip a GPU on VFIO. */
    private void checkForeignVgpuManager() {
        boolean isRunning = host.container().running() == Running.FOREIGN
                && (host.modules().containsKey(Nvidia.VGPU_MODULE)
                        || !preflight.gpus(Workload.VGPU).isEmpty());
        if (isRunning && !preflight.keepsItsWorkloads()) {
            refuse(Reason.CONFLICTING_MANAGER, passedThrough.stream().filter(gpu -> !gpu.isOn(Nvidia.DRIVER)), """
                    could be taken from its VM by another operator's vGPU manager, which runs sriov-manage for all \
                    GPUs. Nothing was changed. Remove that pod from the node, or give all GPUs workload Vgpu.""");
        }
    }

    private void checkConsole() {
        var gpus = Stream.concat(movingToVfio.stream(), movingToNvidia.stream().filter(gpu -> gpu.driver() != null))
                .filter(gpu -> gpu.address().equals(host.console().gpu()) && needsConsent(gpu));
        if (settings.consoleGpu() == Consent.REFUSE) {
            var problem = """
                    shows the host's console. Nothing was changed. Set spec.passthrough.consoleGpu: TakeOver to give \
                    up the console, or give that GPU workload Unmanaged.""";
            refuse(Reason.CONSOLE_GPU, gpus, problem, Remedy.set("spec.passthrough.consoleGpu", "TakeOver"));
        }
    }

    /** gpunode disables virtual functions only on a GPU whose vGPUs it manages. */
    private void checkVirtualFunctions() {
        Predicate<Card> managesVgpus = card -> card.workload() == Workload.VGPU
                || card.division().map(GpuPartitioning::vgpu).isPresent();
        var gpus = both(movingToVfio, movingToNvidia)
                .filter(gpu -> gpu.virtualFunctions() > 0 && !hasCard(gpu, managesVgpus));
        refuse(Reason.DEVICE_IN_USE, gpus, """
                has virtual functions enabled. Nothing was changed. Stop whatever uses them, and write 0 to its \
                sriov_numvfs.""");
    }

    /** Someone unloaded the driver, perhaps to upgrade it. Loading it again would get in their way. */
    private void checkUnloadedDriver() {
        if (past.verifiedThisBoot()
                && past.stack().filter(stack -> stack.driver() == Source.HOST).isPresent()
                && host.installed().driverRoot() != null
                && host.loadedDriver(Nvidia.DRIVER).isEmpty()) {
            var gpus = movingToNvidia.stream()
                    .filter(gpu -> gpu.driver() == null
                            && (past.had(gpu, Workload.CONTAINER) || past.had(gpu, Workload.VGPU)));
            refuse(Reason.DRIVER_NOT_LOADED, gpus, """
                    has no driver, because the host's nvidia module was unloaded. Run modprobe nvidia there, or \
                    reboot.""");
        }
    }

    private @Nullable String plannedDriver(PciFunction function) {
        var bindings = preflight.cards().stream().flatMap(card -> card.functions().stream());
        var planned =
                bindings.filter(b -> b.address().equals(function.address())).findFirst();
        return planned.isPresent() ? planned.get().driver() : function.driver();
    }

    /** Returns the first function of each NVSwitch or bridge that is passed through. */
    private List<PciFunction> passedSwitches() {
        var firsts = new ArrayList<PciFunction>();
        if (settings.takesNvSwitches() && !passedThrough.isEmpty()) {
            for (var function : host.switches()) {
                if (firsts.stream().noneMatch(first -> first.address().sharesSlotWith(function.address()))) {
                    firsts.add(function);
                }
            }
        }
        return firsts;
    }

    /** A GPU that keeps its earlier workload only returns to where an earlier revision was allowed to move it. */
    private boolean needsConsent(PciFunction gpu) {
        return !hasCard(gpu, Card::staysAsItWas);
    }

    private boolean hasCard(PciFunction gpu, Predicate<Card> test) {
        return preflight.cards().stream().anyMatch(card -> card.address().equals(gpu.address()) && test.test(card));
    }

    private static Stream<PciFunction> both(List<PciFunction> first, List<PciFunction> second) {
        return Stream.concat(first.stream(), second.stream());
    }

    /** Adds one blocker for these GPUs, if there are any. The problem completes a sentence whose subject is one GPU. */
    private void refuse(Reason reason, Stream<PciFunction> affected, String problem, Remedy... remedies) {
        var gpus = affected.toList();
        if (!gpus.isEmpty()) {
            var subject = (gpus.size() == 1 ? "GPU " : "Each of the GPUs ") + PciFunction.names(gpus);
            blockers.add(StatusReason.of(reason, subject + " on " + preflight.where() + " " + problem, remedies));
        }
    }
}
