package dev.gpunode.core.agent;

import dev.gpunode.api.node.ResolvedTarget;
import java.time.Duration;
import java.util.Optional;

/**
 * A plugin lists its devices only as it starts, so it lacks a card that went and came back while no agent looked. It is
 * restarted like one that is known to have missed a card. A device that it lists as unhealthy is no reason: a restart would
 * offer that device to pods again.
 */
record PluginRestarts(Observation observed) {

    /** The kubelet's count lags behind a plugin that starts, and behind its own restart. */
    private static final Duration TO_CATCH_UP = Duration.ofSeconds(15);

    private static final int RESTARTS = 3;

    Optional<Decision> decide() {
        var checkpoint = observed.checkpoint();
        var applied = checkpoint.applied();
        if (applied == null) {
            return Optional.empty();
        }
        var service = observed.service(applied);
        var known = checkpoint.shortage();
        int restarts = known == null ? 0 : known.restarts();
        var since = known == null ? null : known.since();
        if (service.unavailableReason(observed.node().gpuResources()).isEmpty()) {
            return known == null ? Optional.empty() : save(checkpoint.withShortage(null));
        }
        if (!service.isShortSince(
                observed.now().minus(TO_CATCH_UP), observed.node().gpuCapacity())) {
            return since == null
                    ? Optional.empty()
                    : save(checkpoint.withShortage(new AgentCheckpoint.Shortage(null, restarts)));
        }
        var cards = applied.cards().stream().map(ResolvedTarget.Card::address).toList();
        if (restarts >= RESTARTS || checkpoint.lost().containsAll(cards)) {
            return Optional.empty();
        }
        if (since == null) {
            return save(checkpoint.withShortage(new AgentCheckpoint.Shortage(observed.now(), restarts)));
        }
        return observed.now().isBefore(since.plus(TO_CATCH_UP))
                ? Optional.empty()
                : save(checkpoint.withLost(cards).withShortage(new AgentCheckpoint.Shortage(null, restarts + 1)));
    }

    private static Optional<Decision> save(AgentCheckpoint checkpoint) {
        return Optional.of(new Decision.Save(checkpoint));
    }
}
