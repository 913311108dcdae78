package dev.gpunode.core.plan;

import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.HostProcess;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;

/** Whose GPUs a route takes, by the kubelet's allocations. A pod counts whether or not it has its GPU open. */
public record DisruptionScope(TransitionPlan route) {

    /** The GPUs whose users must leave. */
    public List<PciFunction> gpus() {
        var whole = wholeGpus();
        var vgpus = route.vgpusTaken();
        return route.host().gpus().stream()
                .filter(gpu -> whole.contains(gpu)
                        || !Collections.disjoint(
                                vgpus, route.host().vgpusOf(gpu).instances()))
                .toList();
    }

    /** Those of them that are taken whole. A GPU that cannot say how it is divided may be. */
    private List<PciFunction> wholeGpus() {
        var host = route.host();
        var moving = route.moving();
        var repartitioned = new ArrayList<>(route.repartitioned());
        route.partitions().stream()
                .filter(card ->
                        host.toolsFor(card.gpu()).isEmpty() && card.wanted().hasPartitions())
                .forEach(card -> repartitioned.add(card.gpu()));
        boolean wholeDriver = route.driver().isTakenAway()
                || route.stopsSharedService()
                || Stream.of(OperandKind.values()).anyMatch(kind -> kind.needsDrain() && isReplaced(kind));
        return host.gpus().stream()
                .filter(gpu -> moving.contains(gpu)
                        || moving.stream().anyMatch(host.fabric()::has)
                        || repartitioned.contains(gpu)
                        || (wholeDriver && (gpu.isOn(Nvidia.DRIVER) || isForNvidia(gpu)))
                        || moving.stream()
                                .anyMatch(f -> !f.isGpu()
                                        && (host.companionsOf(gpu).contains(f)
                                                || host.neighboursOf(gpu).contains(f))))
                .toList();
    }

    public DisruptionRequest request(String revision) {
        var gpus = gpus();
        var whole = wholeGpus();
        var holders = GpuClients.of(route).processes().stream()
                .map(HostProcess::podUid)
                .toList();
        var users = GpuWorkloads.of(route);
        var vgpus = route.vgpusTaken();
        var spared = new ArrayList<String>();
        var others = new ArrayList<String>();
        for (var pod : gpus.isEmpty() ? List.<PodView>of() : route.cluster().pods()) {
            boolean loses = users.hasAnyOf(pod, whole)
                    || users.hasAnyVgpuOf(pod, vgpus)
                    || (holders.contains(pod.kubeletUid()) && users.includes(pod));
            if (pod.use() == PodView.Use.NONE && loses) {
                others.add(pod.uid());
            } else if (pod.use() != PodView.Use.NONE && !loses && users.isKnown(pod)) {
                spared.add(pod.uid());
            }
        }
        return new DisruptionRequest(
                revision, gpus.stream().map(PciFunction::address).toList(), List.copyOf(spared), List.copyOf(others));
    }

    /** The pods that would lose a GPU or its driver if the route were taken now. */
    public List<PodView> podsAtRisk() {
        var leaving = route.moving().stream().filter(f -> f.isOn(Nvidia.DRIVER)).toList();
        var onDriver = route.host().gpus().stream()
                .filter(gpu -> gpu.isOn(Nvidia.DRIVER))
                .toList();
        boolean wholeDriver = (route.driver().isTakenAway() || route.stopsSharedService()) && !onDriver.isEmpty();
        var taken = Stream.concat((wholeDriver ? onDriver : leaving).stream(), route.repartitioned().stream())
                .toList();
        // After a reboot, the instances that pods were given are unknown until they have been made again.
        boolean destroys = (wholeDriver && route.driver().isTakenAway())
                || !leaving.isEmpty()
                || route.partitions().stream().anyMatch(PartitionPlanner::destroysInstances);
        var users = GpuWorkloads.of(route);
        var vgpus = route.vgpusTaken();
        return route.cluster().pods().stream()
                .filter(pod -> !pod.pausable()
                        && (users.hasAnyVgpuOf(pod, vgpus)
                                || (pod.use() != PodView.Use.VIRTUAL_MACHINE && users.hasAnyOf(pod, taken))
                                || (pod.use() == PodView.Use.GPU_POD && destroys && !users.isKnown(pod))))
                .toList();
    }

    private boolean isForNvidia(PciFunction gpu) {
        return route.goal().bindings().stream()
                .anyMatch(b -> b.address().equals(gpu.address()) && Nvidia.DRIVER.equals(b.driver()));
    }

    private boolean isReplaced(OperandKind kind) {
        return !Objects.equals(
                route.cluster().labels().get(kind.revisionLabel()),
                route.goal().operand(kind).map(Operand::revision).orElse(null));
    }
}
