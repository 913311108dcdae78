package dev.gpunode.operator.reconcile;

import dev.gpunode.api.policy.PodSettings.Variable;
import dev.gpunode.core.cluster.Phase;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.operator.operands.Access;
import dev.gpunode.operator.operands.OperandPods;
import dev.gpunode.operator.operands.Variables;
import io.fabric8.kubernetes.api.model.apps.DaemonSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The parts of an operand's DaemonSet that decisions read.
 *
 * @param pulls its image and the chart's pull secrets, as the operator last wrote them
 * @param empty whether its controller has seen it, and it neither has nor needs a pod
 * @param access null if an earlier release created it
 * @param variables its variables that have a plain value. Only a live read returns them
 */
public record OperandDaemonSet(
        String name,
        String resourceVersion,
        OperandKind kind,
        String revision,
        String pulls,
        boolean empty,
        boolean deleting,
        @Nullable Access access,
        List<Variable> variables) {
    /** Returns nothing for a DaemonSet that runs no operand. */
    public static Optional<OperandDaemonSet> of(DaemonSet set) {
        var metadata = set.getMetadata();
        var status = set.getStatus();
        boolean empty = status != null
                && Objects.equals(status.getObservedGeneration(), metadata.getGeneration())
                && status.getCurrentNumberScheduled() == 0
                && status.getNumberMisscheduled() == 0
                && status.getDesiredNumberScheduled() == 0;
        var annotations = metadata.getAnnotations();
        return OperandKind.revisionsIn(metadata.getLabels()).entrySet().stream()
                .findFirst()
                .map(label -> new OperandDaemonSet(
                        metadata.getName(),
                        metadata.getResourceVersion(),
                        label.getKey(),
                        label.getValue(),
                        annotations.getOrDefault(OperandPods.PULLS, ""),
                        empty,
                        set.isMarkedForDeletion(),
                        Access.read(annotations.get(Access.ANNOTATION)).orElse(null),
                        Variables.of(set)));
    }

    /**
     * Whether the node's label, one of its targets or its journal refers to this revision. A drained node that has stopped asking may have
     * a journal that the cache does not show yet, so it may use any revision.
     */
    public boolean isUsedBy(ManagedNode node) {
        return revision.equals(node.node().labels().get(kind.revisionLabel()))
                || (node.phase() == Phase.DRAINED && node.request().isEmpty())
                || node.operands().stream()
                        .anyMatch(operand ->
                                operand.kind() == kind && operand.revision().equals(revision));
    }

    Access accessOrNone() {
        return Objects.requireNonNullElse(access, Access.NONE);
    }
}
