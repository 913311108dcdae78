package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Default;
import org.jspecify.annotations.Nullable;

/** Where things are on the hosts. The usual places of k3s, RKE2, Talos and Container-Optimized OS need no setting. */
public record HostPaths(
        @Default(KUBELET_ROOT)
        @JsonPropertyDescription(
                "The kubelet's --root-dir, which holds pod-resources. Its device-plugins directory is always under /var/lib/kubelet.")
        String kubeletRoot,

        @Default(CONTAINERD_SOCKET)
        @JsonPropertyDescription("containerd's socket. At its default, that of k3s or RKE2 is used where one runs.")
        String containerdSocket,

        @JsonPropertyDescription("containerd's configuration file. Found by itself when unset.") @Nullable
        String containerdConfig,

        @JsonPropertyDescription(
                "The directory under which a host driver has its bin and lib. Found by itself when unset.")
        @Nullable
        String driverRoot,

        @Default(TOOLKIT_ROOT) @JsonPropertyDescription("Where a managed toolkit installs itself. It must be writable.")
        String toolkitRoot) {

    public static final String KUBELET_ROOT = "/var/lib/kubelet";
    public static final String CONTAINERD_SOCKET = "/run/containerd/containerd.sock";
    public static final String TOOLKIT_ROOT = "/usr/local/nvidia";
    public static final HostPaths DEFAULTS = new HostPaths(KUBELET_ROOT, CONTAINERD_SOCKET, null, null, TOOLKIT_ROOT);
}
