package dev.gpunode.core.agent;

import dev.gpunode.api.node.AppliedTarget;
import java.time.Duration;
import java.util.Optional;

/**
 * A plugin lists its devices only as it starts, so it lacks a card that went and came back while no agent looked. It is
 * restarted like one that is known to have missed a card. A device that it lists as unhealthy is no reason: a restart would
 * offer that device to pods again.
 */
record Shortages(Facts facts) {

    /** The kubelet's count lags behind a plugin that starts, and behind its own restart. */
    private static final Duration TO_CATCH_UP = Duration.ofSeconds(15);

    private static final int RESTARTS = 3;

    Optional<Decision> decide() {
        var mirror = facts.mirror();
        var applied = mirror.applied();
        if (applied == null) {
            return Optional.empty();
        }
        var service = facts.service(applied);
        var known = mirror.shortage();
        int restarts = known == null ? 0 : known.restarts();
        var since = known == null ? null : known.since();
        if (service.outage(facts.node().gpuResources()).isEmpty()) {
            return known == null ? Optional.empty() : save(mirror.withShortage(null));
        }
        if (!service.isShortSince(facts.now().minus(TO_CATCH_UP), facts.node().gpuCapacity())) {
            return since == null ? Optional.empty() : save(mirror.withShortage(new Mirror.Shortage(null, restarts)));
        }
        var cards = applied.cards().stream().map(AppliedTarget.Card::address).toList();
        if (restarts >= RESTARTS || mirror.lost().containsAll(cards)) {
            return Optional.empty();
        }
        if (since == null) {
            return save(mirror.withShortage(new Mirror.Shortage(facts.now(), restarts)));
        }
        return facts.now().isBefore(since.plus(TO_CATCH_UP))
                ? Optional.empty()
                : save(mirror.withLost(cards).withShortage(new Mirror.Shortage(null, restarts + 1)));
    }

    private static Optional<Decision> save(Mirror mirror) {
        return Optional.of(new Decision.Save(mirror));
    }
}
