package dev.gpunode.core.agent;

import dev.gpunode.core.operand.OperandKind;
import java.util.Objects;
import java.util.Optional;

/**
 * Protects running workloads when the Node object is created again. The new Node has no operand labels, so Kubernetes removes the driver's
 * pod. After a crash, the agent would clean up that container's driver at once. Here it waits until the workloads have ended or are drained.
 */
final class LostDriverPod {
    private LostDriverPod() {}

    /** Records the container before its label is restored, which may happen before the container has exited. */
    static Optional<Decision> record(Observation observed) {
        boolean unlabeled = OperandKind.drivers().stream()
                .noneMatch(kind -> observed.node().labels().containsKey(kind.revisionLabel()));
        var container =
                unlabeled || isRecorded(observed) ? observed.host().container().started() : null;
        return Objects.equals(container, observed.checkpoint().driverWithoutPod())
                ? Optional.empty()
                : Optional.of(observed.save(copy -> copy.driverWithoutPod = container));
    }

    /** Hides the digest of a recorded container. The planner replaces a driver that is in use only if it knows the digest. */
    static Observation adjust(Observation observed) {
        var host = observed.host();
        return isRecorded(observed) ? observed.with(host.with(host.container().withoutDigest())) : observed;
    }

    private static boolean isRecorded(Observation observed) {
        var started = observed.host().container().started();
        return started != null && started.equals(observed.checkpoint().driverWithoutPod());
    }
}
