package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Default;
import org.jspecify.annotations.Nullable;

/** The locations of files on the hosts. The defaults of k3s, RKE2, Talos and Container-Optimized OS are detected. */
public record HostPaths(
        @Default(KUBELET_ROOT)
        @JsonPropertyDescription(
                "The kubelet's --root-dir, which holds pod-resources. The device-plugins directory is always under /var/lib/kubelet.")
        String kubeletRoot,

        @Default(CONTAINERD_SOCKET)
        @JsonPropertyDescription(
                "The path of containerd's socket. With the default value, the socket of k3s or RKE2 is used on hosts that run one.")
        String containerdSocket,

        @JsonPropertyDescription("The path of containerd's configuration file. If it is unset, the file is detected.")
        @Nullable
        String containerdConfig,

        @JsonPropertyDescription(
                "The directory that holds the bin and lib directories of a host driver. If it is unset, the directory is detected.")
        @Nullable
        String driverRoot,

        @Default(TOOLKIT_ROOT)
        @JsonPropertyDescription("The directory in which a managed toolkit installs itself. It must be writable.")
        String toolkitRoot) {

    public static final String KUBELET_ROOT = "/var/lib/kubelet";
    public static final String CONTAINERD_SOCKET = "/run/containerd/containerd.sock";
    public static final String TOOLKIT_ROOT = "/usr/local/nvidia";
    public static final HostPaths DEFAULTS = new HostPaths(KUBELET_ROOT, CONTAINERD_SOCKET, null, null, TOOLKIT_ROOT);
}
