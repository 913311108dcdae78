package dev.gpunode.operator.reconcile;

import dev.gpunode.api.policy.PodSettings.Variable;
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
 * An operand's DaemonSet.
 *
 * @param pulls the images and pull secrets that it was made with
 * @param empty its controller has seen it, and it neither has nor wants a pod
 * @param access null if an earlier release made it
 * @param variables those that have a plain value. Only a live read has them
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
    /** For an operand with no pull secret, toleration or variable of a policy. */
    public OperandDaemonSet(
            String name,
            String resourceVersion,
            OperandKind kind,
            String revision,
            String pulls,
            boolean empty,
            boolean deleting) {
        this(name, resourceVersion, kind, revision, pulls, empty, deleting, Access.NONE, List.of());
    }

    /** Empty for any other DaemonSet. */
    public static Optional<OperandDaemonSet> of(DaemonSet set) {
        var metadata = set.getMetadata();
        var status = set.getStatus();
        boolean empty = status != null
                && Objects.equals(status.getObservedGeneration(), metadata.getGeneration())
                && status.getCurrentNumberScheduled()
                                + status.getNumberMisscheduled()
                                + status.getDesiredNumberScheduled()
                        == 0;
        return OperandKind.revisionsIn(metadata.getLabels()).entrySet().stream()
                .findFirst()
                .map(label -> new OperandDaemonSet(
                        metadata.getName(),
                        metadata.getResourceVersion(),
                        label.getKey(),
                        label.getValue(),
                        metadata.getAnnotations().getOrDefault(OperandPods.PULLS, ""),
                        empty,
                        set.isMarkedForDeletion(),
                        Access.read(metadata.getAnnotations().get(Access.ANNOTATION))
                                .orElse(null),
                        Variables.of(set)));
    }

    /** Whether the node's label, its applied target or its journal names this revision. */
    boolean isNamedBy(ManagedNode member) {
        return revision.equals(member.node().labels().get(kind.revisionLabel()))
                || member.operands().stream()
                        .anyMatch(operand ->
                                operand.kind() == kind && operand.revision().equals(revision));
    }
}
