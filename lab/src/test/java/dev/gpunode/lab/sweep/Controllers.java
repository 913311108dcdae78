package dev.gpunode.lab.sweep;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.OperandPod;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.lab.simulator.host.Allocatable;
import dev.gpunode.operator.reconcile.OperandDaemonSet;
import io.fabric8.kubernetes.api.model.Taint;
import io.fabric8.kubernetes.api.model.Toleration;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;

/** The DaemonSet controller and the scheduler, for one node. */
final class Controllers {
    /** Another operator's DaemonSet selects this label, and its pod holds the GPUs. */
    static final String FOREIGN_LABEL = DeployLabels.PREFIX + "dcgm";

    static final String FOREIGN = "dcgm";
    static final String WORKLOAD = "job";

    private static final int MAX_BATCHES = 4;

    /** Two GPUs with two replicas each have room for four pods. This is one more. */
    private static final int MAX_SHARING_JOBS = 5;

    private final World world;
    private final MemoryCluster cluster;
    private final SimNode node;
    private final Map<String, Integer> made = new HashMap<>();
    private int batches;
    private int secondJobs;

    Controllers(World world, SimNode node) {
        this.world = world;
        this.cluster = world.cluster;
        this.node = node;
    }

    /** A pod is named ROLE.NODE.NUMBER. */
    static String roleOf(PodView pod) {
        return pod.name().substring(0, pod.name().indexOf('.'));
    }

    static boolean isForContainers(String resource) {
        return resource.startsWith("nvidia.com/gpu") || resource.startsWith("nvidia.com/mig-");
    }

    static boolean selects(OperandDaemonSet set, NodeView node) {
        return set.revision().equals(node.labels().get(set.kind().revisionLabel()))
                && "true".equals(node.labels().get(set.kind().deployLabel()));
    }

    void run(NodeView object) {
        var wanted = new ArrayList<String>();
        if (cluster.hasAgentSet() && object.labels().containsKey(WellKnownKeys.AGENT_LABEL)) {
            wanted.add(Kubelet.AGENT);
        }
        if ("true".equals(object.labels().get(FOREIGN_LABEL))) {
            wanted.add(FOREIGN);
        }
        cluster.operandSets.values().stream()
                .filter(set -> selects(set, object))
                .forEach(set -> wanted.add(set.name()));
        boolean busy = false;
        for (var pod : cluster.podFacts(node.name)) {
            busy |= isJob(pod);
            if (!wanted.remove(roleOf(pod)) && pod.kind() == PodView.Kind.PER_NODE && !pod.terminating()) {
                cluster.deletePod(node.name, pod);
            }
        }
        wanted.stream()
                .filter(role -> !role.equals(FOREIGN) || object.taintedBy().isEmpty())
                .filter(role -> isTolerated(role, object))
                .forEach(this::createDaemon);
        node.lodgers.forEach(ProtectedPod::place);
        if (world.crowded) {
            crowd(object, busy);
        }
        if (busy || !object.ready() || !object.taints().isEmpty() || !world.workloads || batches >= MAX_BATCHES) {
            return;
        }
        if (!node.claims.free().isEmpty()) {
            batches++;
            create(WORKLOAD, PodView.Use.CLAIMS, Set.of(), null);
        } else if (!object.gpuResources().isEmpty()) {
            var resource = world.time.pick(List.copyOf(object.gpuResources().keySet()));
            boolean shared = node.kubelet.devices.free().stream().anyMatch(Allocatable::isReplica);
            long jobs = shared ? Math.min(object.gpuResources().get(resource) - 1, MAX_SHARING_JOBS) : 1;
            batches++;
            for (int i = 0; i < jobs; i++) {
                create(
                        WORKLOAD,
                        isForContainers(resource) ? PodView.Use.GPU_POD : PodView.Use.VIRTUAL_MACHINE,
                        Set.of(),
                        null);
            }
        }
    }

    private static boolean isJob(PodView pod) {
        return pod.use() != PodView.Use.NONE && pod.operand() == null;
    }

    /** Adds a pod that has no GPU, and a second job beside the first. */
    private void crowd(NodeView object, boolean busy) {
        if (!object.ready() || !object.taints().isEmpty() || !world.workloads) {
            return;
        }
        var pods = cluster.podFacts(node.name);
        if (made.getOrDefault(Pods.WEB_SERVER, 0) < MAX_BATCHES
                && pods.stream().noneMatch(pod -> roleOf(pod).equals(Pods.WEB_SERVER))) {
            create(Pods.WEB_SERVER, PodView.Use.NONE, Set.of(), null);
        }
        var jobs = pods.stream().filter(Controllers::isJob).toList();
        if (busy
                && jobs.size() == 1
                && secondJobs < MAX_BATCHES
                && node.kubelet.devices.given().size() == 1
                && !(jobs.get(0).use() == PodView.Use.CLAIMS ? node.claims.free() : node.kubelet.devices.free())
                        .isEmpty()) {
            secondJobs++;
            create(WORKLOAD, jobs.get(0).use(), Set.of(), null);
        }
    }

    /** Uses the operand's real pod template. The DaemonSet controller itself adds a toleration for a cordon. */
    private boolean isTolerated(String role, NodeView object) {
        var operand = cluster.operands.get(role);
        return operand == null
                || object.taints().stream()
                        .allMatch(taint -> taint.getKey().equals(SimNode.CORDON)
                                || Programs.templateOf(operand).spec().pod().getTolerations().stream()
                                        .anyMatch(toleration -> tolerates(toleration, taint)));
    }

    private static boolean tolerates(Toleration toleration, Taint taint) {
        return "Exists".equals(toleration.getOperator())
                && (toleration.getKey() == null || toleration.getKey().equals(taint.getKey()))
                && (toleration.getEffect() == null || toleration.getEffect().equals(taint.getEffect()));
    }

    private void createDaemon(String role) {
        var set = cluster.operandSets.get(role);
        if (set == null) {
            create(role, PodView.Use.NONE, role.equals(FOREIGN) ? Set.of(FOREIGN_LABEL) : Set.of(), null);
        } else if (set.kind() != OperandKind.CLAIM_CHECK
                || !node.claims.unclaimed().isEmpty()) {
            var label = set.kind().deployLabel();
            create(
                    role,
                    set.kind() == OperandKind.CLAIM_CHECK ? PodView.Use.CLAIMS : PodView.Use.NONE,
                    DeployLabels.gatesConsumer(label) ? Set.of(label) : Set.of(),
                    new OperandPod(
                            set.kind(),
                            set.revision(),
                            false,
                            0,
                            null,
                            world.time.instant().truncatedTo(ChronoUnit.SECONDS),
                            null,
                            null,
                            List.of()));
        }
    }

    /** A uid is unique on its node, and the same in every run, so that hosts look alike. */
    private void create(String role, PodView.Use use, Set<String> gates, OperandPod operand) {
        var kind = operand == null ? role : operand.kind().toString();
        int number = made.merge(kind, 1, Integer::sum);
        var uid = new UUID(kind.hashCode(), number).toString();
        var pod = Pods.of(role + "." + node.name + "." + number, uid, use, gates, operand);
        if (use == PodView.Use.CLAIMS) {
            node.claims.bind(pod);
        } else {
            cluster.putPod(node.name, pod, false);
        }
    }
}
