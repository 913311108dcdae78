package dev.gpunode.lab.sweep;

import static dev.gpunode.lab.sweep.Violation.unless;

import dev.gpunode.api.node.GpuNode;
import dev.gpunode.core.agent.AgentCheckpoint;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.lab.simulator.host.Allocatable;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;

/** Judges what a change of time-slicing or MPS does to the pods, on the kubelets' records. */
final class SharingRules implements MemoryCluster.Listener {
    /** Counts one node's pods since it was assigned its revision. A pod that ends by itself still counts, because the agent may have seen it. */
    private static final class Count {
        int admitted;
        int evicted;
    }

    private final World world;
    private final Map<String, Count> counts = new HashMap<>();

    SharingRules(World world) {
        this.world = world;
    }

    void admitted(SimNode node) {
        count(node.name).admitted++;
    }

    /** Whether the node can reach the target with the MPS control daemon that it has, or with none. */
    boolean keepsItsDaemon(SimNode node, Target asked) {
        if (!asked.features.mps()) {
            return world.cluster.podFacts(node.name).stream()
                    .noneMatch(pod -> pod.runs(OperandKind.MPS_CONTROL_DAEMON));
        }
        var applied = Safety.checkpoint(node)
                .map(AgentCheckpoint::applied)
                .flatMap(target -> Target.withRevision(target.revision()));
        return applied.filter(target -> target.features.equals(asked.features)).isPresent();
    }

    /**
     * Counts an eviction, and returns whether the target's sharing needs it. It does if the pod's resource is renamed or stops being shared, or
     * while the pods hold more slots than remain. A pod that has no device yet could be such a pod.
     */
    boolean needsEviction(SimNode node, PodView pod, Target asked) {
        var devices = node.kubelet.devices;
        var count = count(node.name);
        var given = devices.given().get(pod.uid());
        long slots = asked.features.replicas()
                * devices.present().stream()
                        .filter(unit -> unit.kind() != Allocatable.Kind.GPU_IN_MIG_MODE)
                        .count();
        if (given == null) {
            return count.evicted > 0
                    || count.admitted > slots
                    || Stream.concat(devices.given().values().stream(), devices.free().stream())
                            .anyMatch(unit -> losesItsResource(unit, asked));
        }
        count.evicted++;
        return losesItsResource(given, asked) || count.evicted <= count.admitted - slots;
    }

    @Override
    public void gpuNode(String name, GpuNode before, GpuNode after) {
        if (before != null
                && after != null
                && !Objects.equals(before.getSpec().revision(), after.getSpec().revision())) {
            var count = new Count();
            count.admitted = world.node(name).kubelet.devices.given().size();
            counts.put(name, count);
        }
    }

    @Override
    public void node(String name, NodeView before, NodeView after) {
        if (world.writer() == Writer.OTHER) {
            return;
        }
        var label = OperandKind.MPS_CONTROL_DAEMON.revisionLabel();
        var running = before.labels().get(label);
        unless(
                running == null
                        || running.equals(after.labels().get(label))
                        || !world.node(name).kubelet.hasMpsClient(),
                "P2 no MPS daemon stops under a client",
                () -> name + " loses its label " + label);
    }

    private static boolean losesItsResource(Allocatable given, Target asked) {
        return given.resource().endsWith(".shared") != asked.features.renamed()
                || (given.isReplica() && asked.features.replicas() == 1);
    }

    private Count count(String node) {
        return counts.computeIfAbsent(node, name -> new Count());
    }
}
