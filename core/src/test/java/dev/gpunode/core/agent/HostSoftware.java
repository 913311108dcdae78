package dev.gpunode.core.agent;

import dev.gpunode.core.host.Containerd;
import dev.gpunode.core.host.ContainerdConfig;
import dev.gpunode.core.host.DriverSupport;
import dev.gpunode.core.host.Installed;
import dev.gpunode.core.host.RuntimeSettings;
import dev.gpunode.core.host.Runtimes;
import java.util.List;
import java.util.Map;

/** The software on the host of an {@link AgentFixture}. */
final class HostSoftware {
    private static final ContainerdConfig.File CONFIG = new ContainerdConfig.File(
            1, false, List.of(), List.of(), Map.of("cri", new RuntimeSettings(Map.of("nvidia", ""), null, null)));
    private static final Containerd CONTAINERD = new Containerd(
            Containerd.Distribution.PLAIN,
            "/config",
            "/socket",
            new ContainerdConfig(List.of(CONFIG)),
            null,
            null,
            false);

    static final Installed DRIVER_AND_TOOLKIT = installed(false, List.of());
    static final Installed VGPU_MANAGER = installed(true, List.of());
    /** The packages were upgraded while the module was loaded. */
    static final Installed NEWER_LIBRARIES = installed(false, List.of("580.126.20"));

    private HostSoftware() {}

    private static Installed installed(boolean vgpuManager, List<String> libraries) {
        return new Installed(
                null,
                null,
                "/",
                vgpuManager,
                true,
                false,
                null,
                new Runtimes(CONTAINERD, Runtimes.Other.ABSENT, Runtimes.Other.ABSENT),
                new DriverSupport(false, libraries, null, List.of(), DriverSupport.NetworkDriver.NO_ADAPTER));
    }
}
