package dev.gpunode.core.agent;

import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.plan.Validation;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Restarts the validator and the device plugins when they have missed a GPU. They list the GPUs only when they start, so they miss a card
 * that was away at that moment. The card is recorded as lost, and the planner then restarts them in a reapply.
 */
record PluginRestarts(Observation observed) {

    /** The kubelet's count of devices lags behind the start of a plugin, and behind the kubelet's own restart. */
    private static final Duration KUBELET_LAG = Duration.ofSeconds(15);

    private static final int MAX_RESTARTS = 3;
    private static final int MAX_REVALIDATIONS = 4;

    /** The validator did not see every GPU. The number of tries is limited, so that a GPU that no container sees does not keep the node busy. */
    Optional<Decision> afterIncompleteValidation() {
        var checkpoint = observed.checkpoint();
        var applied = checkpoint.applied();
        var recent = checkpoint.recentInBoot(MAX_REVALIDATIONS, observed.bootId());
        long tries = recent.filter(past -> past.grant() == null).count();
        if (applied == null || tries >= MAX_REVALIDATIONS) {
            return Optional.empty();
        }
        return observed.readiness(applied).validation().orElse(null) instanceof Validation.Saw saw
                        && !checkpoint.lost().containsAll(saw.missing())
                ? Optional.of(new Decision.Save(checkpoint.plusLost(saw.missing())))
                : Optional.empty();
    }

    /** A plugin lists too few devices. A device that is listed as unhealthy counts as listed, because a restart would advertise it again. */
    Optional<Decision> afterShortage() {
        var checkpoint = observed.checkpoint();
        var applied = checkpoint.applied();
        var known = checkpoint.shortage();
        if (applied == null) {
            return Optional.empty();
        }
        if (observed.unavailableReason(applied).isEmpty()) {
            return known == null ? Optional.empty() : Optional.of(observed.save(copy -> copy.shortage = null));
        }
        int restarts = known == null ? 0 : known.restarts();
        var since = known == null ? null : known.since();
        if (!observed.readiness(applied)
                .isShortSince(observed.now().minus(KUBELET_LAG), observed.node().gpuCapacity())) {
            return since == null ? Optional.empty() : saveShortage(checkpoint, null, restarts);
        }
        var cards = applied.cards().stream().map(ResolvedTarget.Card::address).toList();
        if (restarts >= MAX_RESTARTS || checkpoint.lost().containsAll(cards)) {
            return Optional.empty();
        }
        if (since == null) {
            return saveShortage(checkpoint, observed.now(), restarts);
        }
        return observed.now().isBefore(since.plus(KUBELET_LAG))
                ? Optional.empty()
                : saveShortage(checkpoint.with(copy -> copy.lost = cards), null, restarts + 1);
    }

    private static Optional<Decision> saveShortage(AgentCheckpoint checkpoint, @Nullable Instant since, int restarts) {
        return Optional.of(new Decision.Save(
                checkpoint.with(copy -> copy.shortage = new AgentCheckpoint.Shortage(since, restarts))));
    }
}
