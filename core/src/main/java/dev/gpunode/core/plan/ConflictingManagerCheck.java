package dev.gpunode.core.plan;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.GpuPartitioning;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.cluster.ForeignManager;
import dev.gpunode.core.cluster.PodView;
import java.util.List;
import java.util.Optional;

/** Another operator's manager that would undo what gpunode does to a GPU, and have it undone in turn. */
final class ConflictingManagerCheck {
    private ConflictingManagerCheck() {}

    static Optional<StatusReason> of(String where, List<ResolvedTarget.Card> cards, List<PodView> pods) {
        if (pods.stream().allMatch(pod -> pod.managers().isEmpty())) {
            return Optional.empty();
        }
        return pods.stream()
                .flatMap(pod -> pod.managers().keySet().stream()
                        .flatMap(manager -> cards.stream()
                                .filter(card -> !card.staysAsItWas() && fightsOver(manager, card))
                                .map(card -> StatusReason.of(
                                        Reason.CONFLICTING_MANAGER,
                                        "Pod " + pod + " on " + where + " also manages GPU " + card.address()
                                                + ". Nothing was changed. Take it off the node with the label "
                                                + manager.deployLabel()
                                                + "=false, or give that GPU workload Unmanaged."))))
                .findFirst();
    }

    /** The VFIO manager takes every GPU as it starts. A driver manager is judged by the driver that it comes with. */
    private static boolean fightsOver(ForeignManager manager, ResolvedTarget.Card card) {
        return switch (manager) {
            case DRIVER -> false;
            case VFIO -> card.workload().needsNvidia();
            case VGPU -> card.workload() == Workload.VGPU;
            case MIG ->
                card.workload() == Workload.CONTAINER
                        && card.division().map(GpuPartitioning::mig).isPresent();
        };
    }
}
