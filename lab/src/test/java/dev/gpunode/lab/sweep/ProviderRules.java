package dev.gpunode.lab.sweep;

import static dev.gpunode.lab.sweep.Violation.unless;

import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.operand.OperandKind;

/** Judges the two providers of GPUs for containers: the device plugin and the DRA driver. */
final class ProviderRules implements MemoryCluster.Listener {
    private static final String ONE = "P2 one provider at a time";
    private static final String LAST = "P1 the DRA driver stops last";

    private final World world;

    ProviderRules(World world) {
        this.world = world;
    }

    /** The container of an operand is about to start. Neither provider knows what the other has given to a pod. */
    void starting(SimNode node, OperandKind kind) {
        if (kind != OperandKind.DEVICE_PLUGIN && kind != OperandKind.DRA_DRIVER) {
            return;
        }
        boolean dra = kind == OperandKind.DRA_DRIVER;
        var other = dra ? OperandKind.DEVICE_PLUGIN : OperandKind.DRA_DRIVER;
        unless(
                !node.kubelet.runs(other),
                ONE,
                () -> "the " + kind + " starts on " + node.name + " beside the " + other);
        var devices = node.kubelet.devices;
        var users = world.cluster.podFacts(node.name).stream()
                .filter(pod -> devices.given().containsKey(pod.uid())
                        && pod.use() == (dra ? PodView.Use.GPU_POD : PodView.Use.CLAIMS))
                .toList();
        unless(
                users.isEmpty(),
                ONE,
                () -> "the " + kind + " starts on " + node.name + ", where " + users + " have GPUs from the " + other);
    }

    /** A pod with a claim may run through a restart of the DRA driver. One that gpunode has told to leave must be gone first. */
    @Override
    public void node(String name, NodeView before, NodeView after) {
        var kind = OperandKind.DRA_DRIVER;
        if (world.writer() != Writer.AGENT || !selects(before, kind) || selects(after, kind)) {
            return;
        }
        var node = world.node(name);
        boolean forGood = after.journal()
                .readable()
                .map(journal -> journal.progress().rollingBack() ? journal.from() : journal.to())
                .filter(ResolvedTarget::usesDra)
                .isEmpty();
        var waiting = world.cluster.podFacts(name).stream()
                .filter(pod ->
                        node.kubelet.devices.manager.dra().hasClaim(pod.uid()) && (forGood || pod.operand() != null))
                .toList();
        // The patch that opens a journal rests on the agent's cache of pods. The labels are restored if such a pod then
        // cannot stop.
        unless(
                waiting.isEmpty() || !node.kubelet.runs(kind) || (node.struck && !before.hasJournal()),
                LAST,
                () -> name + " loses its DRA driver before " + waiting);
    }

    /** Once nothing is written any more, no pod waits for a DRA driver that will not come back. */
    void requireNoPodStranded() {
        for (var node : world.nodes) {
            var dra = node.kubelet.devices.manager.dra();
            var stranded = world.cluster.podFacts(node.name).stream()
                    .filter(pod -> pod.terminating() && dra.hasClaim(pod.uid()))
                    .toList();
            unless(
                    stranded.isEmpty()
                            || node.object().hasJournal()
                            || selects(node.object(), OperandKind.DRA_DRIVER)
                            || !node.agent.isRunning()
                            || !isServing(node)
                            || hasFailedToLeave(node),
                    LAST,
                    () -> stranded + " cannot terminate on " + node.name);
            var misplaced = world.cluster.podFacts(node.name).stream()
                    .filter(pod -> pod.use() == PodView.Use.CLAIMS
                            && Controllers.roleOf(pod).equals(Controllers.WORKLOAD))
                    .toList();
            unless(
                    misplaced.isEmpty()
                            || node.object().labels().containsKey(OperandKind.DRA_DRIVER.revisionLabel())
                            || node.object().hasJournal()
                            || node.struck
                            || node.lostItsTaint,
                    "P7 no claim is placed without its driver",
                    () -> misplaced + " cannot start on " + node.name);
        }
    }

    /** A claim names its GPU even after a fault has taken its MIG instance, so the repair needs a grant, as the new revision does. */
    boolean hasClaimForALostDevice(SimNode node) {
        var devices = node.kubelet.devices;
        return node.upsetAt >= 0
                && world.cluster.podFacts(node.name).stream()
                        .filter(pod -> pod.use() == PodView.Use.CLAIMS)
                        .map(pod -> devices.given().get(pod.uid()))
                        .anyMatch(
                                device -> device != null && devices.find(device).isEmpty());
    }

    private boolean isServing(SimNode node) {
        return world.cluster.gpuNodes.get(node.name).getStatus().report().serving();
    }

    /** A pod with a claim has stopped a rollback, and a fault has then taken the DRA driver, which no target of the node has. */
    private static boolean hasFailedToLeave(SimNode node) {
        return node.struck
                && Safety.checkpoint(node).stream()
                        .flatMap(checkpoint -> checkpoint.history().stream())
                        .anyMatch(past -> past.outcome() == PastTransition.Outcome.ROLLBACK_FAILED);
    }

    private static boolean selects(NodeView node, OperandKind kind) {
        return node.labels().containsKey(kind.revisionLabel())
                && "true".equals(node.labels().get(kind.deployLabel()));
    }
}
