package dev.gpunode.agent.host;

import dev.gpunode.api.policy.HostPaths;
import dev.gpunode.core.agent.AgentCheckpoint;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.stored.Stored;

/** Reads a host. Each answer depends only on the files of the host. */
public interface HostObserver {
    Host read(HostPaths paths);

    /** Must not be called while one of our writes is running, because it reads files that such a write locks. */
    DeviceUsage inspect(Host host, HostPaths paths);

    Stored<AgentCheckpoint> checkpoint();
}
