package dev.gpunode.core.agent;

import dev.gpunode.core.plan.HostWrite;
import java.time.Instant;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What is known of the agent's own writes to the host.
 *
 * @param inFlight the write whose child process holds the host lock; an earlier agent may have started it
 * @param unloadingSince when this process first saw a module on its way out, whoever is unloading it
 * @param tried the finished writes of this process since the journal last changed
 */
public record Writes(
        @Nullable InFlight inFlight,
        Map<HostWrite, Result> tried,
        @Nullable Instant unloadingSince) {

    public record InFlight(String what, Instant since) {}

    /**
     * How a write ended. Only the host, read again, says whether it worked.
     *
     * @param skippable what it was to start no longer exists
     */
    public record Result(Instant at, @Nullable String error, boolean skippable) {}
}
