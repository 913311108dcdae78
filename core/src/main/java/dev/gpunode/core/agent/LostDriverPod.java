package dev.gpunode.core.agent;

import dev.gpunode.core.operand.OperandKind;
import java.util.Objects;
import java.util.Optional;

/**
 * A Node that registers again has no operand labels, so Kubernetes removes the driver's pod under the workloads. What that
 * container left is not cleared the way a crashed one's is: it stays until they have gone, by themselves or under a grant.
 */
record LostDriverPod(Observation given) {

    /** It is noted before the label is put back, which may be before the container has exited. */
    Optional<Decision> note() {
        var checkpoint = given.checkpoint();
        var started = given.host().container().started();
        boolean unlabelled = OperandKind.drivers().stream()
                .noneMatch(kind -> given.node().labels().containsKey(kind.revisionLabel()));
        var noted = unlabelled || isNoted() ? started : null;
        return Objects.equals(noted, checkpoint.driverWithoutPod())
                ? Optional.empty()
                : Optional.of(new Decision.Save(checkpoint.withDriverWithoutPod(noted)));
    }

    /** Only a driver with a known digest is replaced under its users, so this one is given none. */
    Observation observed() {
        return isNoted() ? given.with(given.host().with(given.host().container().withoutDigest())) : given;
    }

    private boolean isNoted() {
        var started = given.host().container().started();
        return started != null && started.equals(given.checkpoint().driverWithoutPod());
    }
}
