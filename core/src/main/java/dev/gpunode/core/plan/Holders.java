package dev.gpunode.core.plan;
import dev.gpunode.core.operand.DeployLabels;
import java.util.stream.Stream;

import dev.gpunode.core.host.HostProcess;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.Vgpus;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.api.Finding;
import dev.gpunode.api.Phrases;
import dev.gpunode.api.Reason;
import dev.gpunode.core.cluster.PodFacts;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.api.node.HostUser;
import dev.gpunode.core.operand.OperandKind;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;

/**
 * The processes that have some functions open or mapped.
 *
 * @param functions none, if the driver itself is held with its GPUs gone
 */
public record Holders(
        List<PciFunction> functions,
        List<Vgpus.Instance> vgpus,
        List<HostProcess> processes,
        List<PodFacts> pods,
        GpuUsers users) {

    /** Those in the way of a route, without the services and the driver's own processes that the route itself stops. */
    public static Holders of(Route route) {
        var moving = route.moving();
        boolean wholeDriver = route.driver().isTakenAway();
        var functions = route.host().functions().stream().filter(f -> moving.contains(f) || (wholeDriver && f.isOn(Nvidia.DRIVER))).toList();
        var stopped = route.goal().mayStop().stream().map(HostUser::name).toList();
        var redivided = route.redivided();
        var vgpus = route.vgpusTaken();
        var all = new Holders(
                Stream.concat(functions.stream(), redivided.stream()).distinct().toList(),
                vgpus,
                route.seen().processes(),
                route.cluster().pods(),
                GpuUsers.of(route));
        // NVIDIA's services watch a GPU without using its instances. For a change of mode they are stopped.
        return all.where(p -> functions.stream().anyMatch(p::holds)
                        || vgpus.stream().anyMatch(vgpu -> vgpu.isHeldBy(p))
                        || (redivided.stream().anyMatch(p::holds)
                                && !p.isDriverDaemon()
                                && !Nvidia.SERVICES.contains(String.valueOf(p.unit())))
                        || (wholeDriver && p.devices().stream().anyMatch(Nvidia::isDriverNode)))
                .where(p -> p.unit() == null || !stopped.contains(p.unit()))
                .where(p -> !(route.goal().ownsDriver()
                        && (route.cluster().isDriverDaemon(p)
                                || all.podOf(p).filter(PodFacts::loadsDriver).isPresent())));
    }

    /** Those that will still be there after the pause. */
    public Holders withoutOperands() {
        return where(process -> podOf(process).filter(PodFacts::pausable).isEmpty());
    }

    /** Those that will still be there after a grant is cleared. */
    public Holders withoutWorkloads() {
        return where(process -> podOf(process).filter(users::includes).isEmpty());
    }

    /** Those that will still be there once the toolkit has been retired. */
    public Holders withoutToolkit() {
        return where(process ->
                podOf(process).filter(pod -> pod.runs(OperandKind.TOOLKIT)).isEmpty());
    }

    public Holders inDraPlugin() {
        return where(process -> podOf(process)
                .filter(pod -> pod.gates().contains(DeployLabels.DRA_PLUGIN))
                .isPresent());
    }

    public Optional<Finding> finding(String where) {
        if (processes.isEmpty()) {
            return Optional.empty();
        }
        var held = functions.stream().filter(f -> processes.stream().anyMatch(p -> p.holds(f))).toList();
        var gpus = held.stream().anyMatch(PciFunction::isGpu) ? held.stream().filter(PciFunction::isGpu) : held.stream();
        var names = processes.stream().map(process -> podOf(process)
                        .map(pod -> "pod " + pod)
                        .orElse(process
                                + (process.podUid() == null ? "" : " in the pod with uid " + process.podUid()))).toList();
        var heldVgpus = vgpus.stream()
                .filter(vgpu -> processes.stream().anyMatch(vgpu::isHeldBy))
                .map(Vgpus.Instance::name)
                .toList();
        return Optional.of(new Finding(
                Reason.DEVICE_IN_USE,
                "On " + where + ", "
                        + (held.isEmpty()
                                ? (heldVgpus.isEmpty() ? "the NVIDIA driver" : "vGPU " + Phrases.some(heldVgpus))
                                : Phrases.some(gpus.map(PciFunction::address).toList()))
                        + " is held open or mapped by "
                        + Phrases.some(names) + ". Stop it, and the change goes on by itself; nothing is forced."));
    }

    private Optional<PodFacts> podOf(HostProcess process) {
        return pods.stream().filter(pod -> pod.kubeletUid().equals(process.podUid())).findFirst();
    }

    private Holders where(Predicate<HostProcess> kept) {
        return new Holders(functions, vgpus, processes.stream().filter(kept).toList(), pods, users);
    }
}
