package dev.gpunode.operator.operands;

import dev.gpunode.api.node.AgentReport;
import dev.gpunode.core.cluster.OperandPod;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.operand.Operand;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Finds pods that must be replaced to get a new pull secret, because a pod keeps the secrets that it was created with. */
public final class StalePulls {
    private static final List<String> PULL_FAILURES = List.of("ErrImagePull", "ImagePullBackOff");

    private StalePulls() {}

    /** Returns whether it is worth listing the node's pods, because the agent points to a pod of the operand. */
    public static boolean areLikely(AgentReport report, Operand operand) {
        var remedies = report.blockers().stream().flatMap(blocker -> blocker.remedies().stream());
        return !operand.pullSecrets().isEmpty() && remedies.anyMatch(remedy -> isPodOf(remedy.pod(), operand));
    }

    /** Returns the pods that cannot pull and lack a secret. They serve nothing, so replacing them disrupts nothing. */
    public static List<PodView> among(List<PodView> pods, Operand operand) {
        return pods.stream()
                .filter(pod -> !pod.terminating() && isStale(pod.operand(), operand))
                .toList();
    }

    /** A DaemonSet gives its pods its own name and a suffix. */
    private static boolean isPodOf(@Nullable String namespacedName, Operand operand) {
        return namespacedName != null && namespacedName.contains("/" + OperandPods.nameOf(operand) + "-");
    }

    private static boolean isStale(@Nullable OperandPod pod, Operand operand) {
        return pod != null
                && pod.revision().equals(operand.revision())
                && PULL_FAILURES.contains(String.valueOf(pod.waiting()))
                && !pod.pullSecrets().containsAll(operand.pullSecrets());
    }
}
