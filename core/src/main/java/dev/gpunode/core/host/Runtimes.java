package dev.gpunode.core.host;

import org.jspecify.annotations.Nullable;

/** How each container runtime is configured on a host. Only the Node says which of them the kubelet uses. */
public record Runtimes(Containerd containerd, Other crio, Other docker) {
    /**
     * CRI-O or Docker.
     *
     * @param settings null if it has no configuration file
     * @param hook the program of NVIDIA's OCI hook, if the runtime has one
     * @param unreadable why the configuration cannot be read
     */
    public record Other(
            @Nullable RuntimeSettings settings,
            @Nullable String hook,
            @Nullable String unreadable) {
        public static final Other ABSENT = new Other(null, null, null);
    }
}
