package dev.gpunode.agent.host;

import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.Inspection;
import dev.gpunode.core.agent.Mirror;
import dev.gpunode.core.stored.Stored;
import dev.gpunode.api.policy.HostPaths;

/** What a host shows. Each answer follows from the host's files alone. */
public interface HostObserver {
    Host read(HostPaths paths);

    /** Must not be called while one of our writes is in flight: it reads files that such a write keeps locked. */
    Inspection inspect(Host host, HostPaths paths);

    Stored<Mirror> mirror();
}
