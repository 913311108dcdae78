package dev.gpunode.core.agent;

import dev.gpunode.core.plan.step.HostWrite;
import java.time.Instant;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * What the agent knows about its own writes to the host.
 *
 * @param inFlight the write whose child process holds the host lock. An earlier agent may have started it
 * @param tried the writes that this process has finished since the journal last changed
 * @param unloadingSince when this process first saw that a kernel module is unloading, no matter who unloads it
 * @param reboot how this process's last request for a reboot ended
 */
public record Writes(
        @Nullable InFlight inFlight,
        Map<HostWrite, Result> tried,
        @Nullable Instant unloadingSince,
        @Nullable Result reboot) {

    public record InFlight(String what, Instant since) {}

    /**
     * How a write ended. Only the next reading of the host shows whether it worked.
     *
     * @param skippable true if the write was to start something that no longer exists
     */
    public record Result(Instant at, @Nullable String error, boolean skippable) {}

    Optional<Result> resultOf(HostWrite write) {
        return Optional.ofNullable(tried.get(write));
    }
}
