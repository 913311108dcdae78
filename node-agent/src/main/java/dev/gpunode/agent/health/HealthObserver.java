package dev.gpunode.agent.health;

import dev.gpunode.core.health.HealthReading;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.Host;
import java.time.Instant;
import java.util.function.Supplier;

/** Reads the health of a host. It is used by one thread, and never makes that thread wait for a GPU that hangs. */
public interface HealthObserver {
    /** Starts to watch the host. The callback runs on any thread when the next reading will differ. */
    void watch(Runnable onChange);

    /**
     * Returns what is known now.
     *
     * @param writing whether a write is in flight
     * @param changing whether a transition is open
     */
    HealthReading read(Host host, boolean writing, boolean changing, Instant now) throws InterruptedException;

    /**
     * Starts the queries that the last reading has left due. It is called when the agent has nothing to do, because a write would
     * only end them again. Returns true if they have changed the reading already.
     */
    boolean ask(Instant now);

    /** Must be called before each write. It ends any query, so that none keeps a GPU open. */
    void expectWrite();

    /** Scans for the users of the GPUs, and leaves out the observer's own query. */
    DeviceUsage withoutOwnQuery(Supplier<DeviceUsage> scan);
}
