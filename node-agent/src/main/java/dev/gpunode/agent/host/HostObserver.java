package dev.gpunode.agent.host;

import dev.gpunode.api.policy.HostPaths;
import dev.gpunode.core.agent.AgentCheckpoint;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.stored.Stored;

/** What a host shows. Each answer follows from the host's files alone. */
public interface HostObserver {
    Host read(HostPaths paths);

    /** Must not be called while one of our writes is in flight: it reads files that such a write keeps locked. */
    DeviceUsage inspect(Host host, HostPaths paths);

    Stored<AgentCheckpoint> checkpoint();
}
