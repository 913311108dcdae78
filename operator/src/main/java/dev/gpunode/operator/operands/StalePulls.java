package dev.gpunode.operator.operands;

import dev.gpunode.api.node.AgentReport;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.operand.Operand;
import java.util.List;

/** A pod keeps the pull secrets that it was created with. One that cannot pull its image has to be replaced to get a new secret. */
public final class StalePulls {
    /** Part of both ErrImagePull and ImagePullBackOff. */
    private static final String FAILED_PULL = "ImagePull";

    private StalePulls() {}

    /** Whether the node's pods are worth listing. */
    public static boolean areLikely(AgentReport report, Operand operand) {
        return !operand.pullSecrets().isEmpty()
                && report.blockers().stream()
                        .anyMatch(blocker -> blocker.message().contains(FAILED_PULL)
                                && blocker.message().contains(operand.image()));
    }

    /** No container of such a pod serves anything, so replacing it disrupts nothing. */
    public static List<PodView> among(List<PodView> pods, Operand operand) {
        return pods.stream()
                .filter(pod -> {
                    var state = pod.operand();
                    return state != null
                            && !pod.terminating()
                            && state.revision().equals(operand.revision())
                            && String.valueOf(state.waiting()).contains(FAILED_PULL)
                            && !state.pullSecrets().containsAll(operand.pullSecrets());
                })
                .toList();
    }
}
