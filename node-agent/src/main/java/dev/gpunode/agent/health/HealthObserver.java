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
     * Starts the queries of nvidia-smi that are due. The agent calls this only when it is idle, because a write would cancel them.
     * Returns true if they have already ended and changed the reading.
     */
    boolean ask(Instant now);

    /** The GPUs are then asked again. It must be called before each write, because it also ends any query that keeps a GPU open. */
    void forgetAnswers();

    /** Scans for the users of the GPUs, and leaves out the observer's own query. */
    DeviceUsage withoutOwnQuery(Supplier<DeviceUsage> scan);
}
