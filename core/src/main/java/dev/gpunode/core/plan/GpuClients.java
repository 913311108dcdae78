package dev.gpunode.core.plan;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.HostGpuClient;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.HostProcess;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.Vgpus;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.operand.OperandKind;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * The processes that have some functions open or mapped.
 *
 * @param functions none, if the driver itself is held with its GPUs gone
 */
public record GpuClients(
        List<PciFunction> functions,
        List<Vgpus.Instance> vgpus,
        List<HostProcess> processes,
        List<PodView> pods,
        GpuWorkloads users) {

    /** Those in the way of a route, without the services and the driver's own processes that the route itself stops. */
    public static GpuClients of(TransitionPlan route) {
        var moving = route.moving();
        boolean wholeDriver = route.driver().isTakenAway();
        var functions = route.host().functions().stream()
                .filter(f -> moving.contains(f) || (wholeDriver && f.isOn(Nvidia.DRIVER)))
                .toList();
        var stopped = route.goal().mayStop().stream().map(HostGpuClient::name).toList();
        var repartitioned = route.repartitioned();
        var vgpus = route.vgpusTaken();
        var all = new GpuClients(
                Stream.concat(functions.stream(), repartitioned.stream())
                        .distinct()
                        .toList(),
                vgpus,
                route.usage().processes(),
                route.cluster().pods(),
                GpuWorkloads.of(route));
        // NVIDIA's services watch a GPU without using its instances. For a change of mode they are stopped.
        return all.where(p -> functions.stream().anyMatch(p::holds)
                        || vgpus.stream().anyMatch(vgpu -> vgpu.isHeldBy(p))
                        || (repartitioned.stream().anyMatch(p::holds)
                                && !p.isDriverDaemon()
                                && !Nvidia.SERVICES.contains(String.valueOf(p.unit())))
                        || (wholeDriver && p.devices().stream().anyMatch(Nvidia::isDriverNode)))
                .where(p -> p.unit() == null || !stopped.contains(p.unit()))
                .where(p -> !(route.goal().ownsDriver()
                        && (route.cluster().isDriverDaemon(p)
                                || all.podOf(p).filter(PodView::loadsDriver).isPresent())));
    }

    /** Those that will still be there after the pause. */
    public GpuClients withoutOperands() {
        return where(process -> podOf(process).filter(PodView::pausable).isEmpty());
    }

    /** Those that will still be there after a grant is cleared. */
    public GpuClients withoutWorkloads() {
        return where(process -> podOf(process).filter(users::includes).isEmpty());
    }

    /** Those that will still be there once the toolkit has been retired. */
    public GpuClients withoutToolkit() {
        return where(process ->
                podOf(process).filter(pod -> pod.runs(OperandKind.TOOLKIT)).isEmpty());
    }

    public GpuClients inDraPlugin() {
        return where(process -> podOf(process)
                .filter(pod -> pod.gates().contains(DeployLabels.DRA_PLUGIN))
                .isPresent());
    }

    public Optional<StatusReason> finding(String where) {
        if (processes.isEmpty()) {
            return Optional.empty();
        }
        var held = functions.stream()
                .filter(f -> processes.stream().anyMatch(p -> p.holds(f)))
                .toList();
        var gpus =
                held.stream().anyMatch(PciFunction::isGpu) ? held.stream().filter(PciFunction::isGpu) : held.stream();
        var names = processes.stream()
                .map(process -> podOf(process)
                        .map(pod -> "pod " + pod)
                        .orElse(process + (process.podUid() == null ? "" : " in the pod with uid " + process.podUid())))
                .toList();
        var heldVgpus = vgpus.stream()
                .filter(vgpu -> processes.stream().anyMatch(vgpu::isHeldBy))
                .map(Vgpus.Instance::name)
                .toList();
        return Optional.of(StatusReason.of(
                Reason.DEVICE_IN_USE,
                "On " + where + ", "
                        + (held.isEmpty()
                                ? (heldVgpus.isEmpty() ? "the NVIDIA driver" : "vGPU " + Messages.some(heldVgpus))
                                : Messages.some(gpus.map(PciFunction::address).toList()))
                        + " is held open or mapped by "
                        + Messages.some(names) + ". Stop it, and the change goes on by itself; nothing is forced."));
    }

    private Optional<PodView> podOf(HostProcess process) {
        return pods.stream()
                .filter(pod -> pod.kubeletUid().equals(process.podUid()))
                .findFirst();
    }

    private GpuClients where(Predicate<HostProcess> kept) {
        return new GpuClients(functions, vgpus, processes.stream().filter(kept).toList(), pods, users);
    }
}
