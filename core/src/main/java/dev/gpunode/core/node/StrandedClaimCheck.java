package dev.gpunode.core.node;

import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.operand.OperandKind;
import java.time.Instant;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * The pod of a claim check cannot finish terminating without the DRA driver. If a reboot has stopped that driver, and
 * the rollback has then removed it, the pod would stay forever and block every later change.
 */
record StrandedClaimCheck(NodeState state) {
    /** Deletes such a pod once its grace period is over. */
    Optional<NodeAction> delete() {
        return pods().filter(pod -> pod.hasStopped(state.now())).findFirst().map(NodeAction.ForceDelete::new);
    }

    Stream<Instant> deadlines() {
        return pods().flatMap(pod -> Stream.ofNullable(pod.eviction().dueAt()));
    }

    /** A deletion would not remove a pod that has a finalizer. */
    private Stream<PodView> pods() {
        if (state.node().labels().containsKey(OperandKind.DRA_DRIVER.revisionLabel())) {
            return Stream.empty();
        }
        return state.pods().all().stream()
                .filter(pod -> pod.runs(OperandKind.CLAIM_CHECK)
                        && pod.terminating()
                        && pod.finalizers().isEmpty());
    }
}
