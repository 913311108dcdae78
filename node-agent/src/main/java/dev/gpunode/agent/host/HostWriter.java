package dev.gpunode.agent.host;

import dev.gpunode.core.agent.Writes;
import dev.gpunode.core.plan.step.HostWrite;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/** Changes a host, one write at a time. A write holds the host lock until it ends, and may outlive the agent. */
public interface HostWriter {
    boolean hasClaim();

    /** Tries to become the only agent that may change this host. A force-deleted pod can still run after its successor starts. */
    void claim();

    /** Starts the write. The future may never complete. */
    CompletableFuture<Writes.Result> start(HostWrite write);

    /** Asks the host to shut down cleanly and reboot. It takes no lock, and returns within seconds. */
    Writes.Result reboot();

    /** Returns the write, if any, that an earlier agent left running. Must not be called while one of our own is running. */
    Optional<Writes.InFlight> inherited() throws InterruptedException;
}
