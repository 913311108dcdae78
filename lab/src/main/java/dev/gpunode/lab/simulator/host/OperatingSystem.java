package dev.gpunode.lab.simulator.host;

/**
 * A host's distribution and its file layout.
 *
 * @param runtime as a kubelet reports it, such as {@code containerd://1.7.28}
 * @param cdiSpecs whether a host toolkit has generated CDI specs
 */
public record OperatingSystem(
        String id, String version, Layout layout, String runtime, String kubeletRoot, boolean cdiSpecs) {
    public static final OperatingSystem UBUNTU =
            new OperatingSystem("ubuntu", "24.04", Layout.USUAL, "containerd://1.7.28", "/var/lib/kubelet", false);

    public static final String MICROK8S_TEMPLATE = "/var/snap/microk8s/current/args/containerd-template.toml";

    /** Where NVIDIA's programs and containerd's configuration are. */
    public enum Layout {
        USUAL("usr/bin", "etc/containerd/config.toml"),
        /** It has no systemd. */
        TALOS("usr/local/bin", "etc/cri/conf.d/cri.toml"),
        COS("home/kubernetes/bin/nvidia/bin", "etc/containerd/config.toml"),
        K3S("usr/bin", "var/lib/rancher/k3s/agent/etc/containerd/config.toml"),
        K0S("usr/bin", "etc/k0s/containerd.toml"),
        MICROK8S("usr/bin", "var/snap/microk8s/current/args/containerd.toml");

        final String programs;
        final String containerdConfig;

        Layout(String programs, String containerdConfig) {
            this.programs = programs;
            this.containerdConfig = containerdConfig;
        }
    }

    public OperatingSystem named(String newId, String newVersion) {
        return new OperatingSystem(newId, newVersion, layout, runtime, kubeletRoot, cdiSpecs);
    }

    public OperatingSystem withLayout(Layout newLayout) {
        return new OperatingSystem(id, version, newLayout, runtime, kubeletRoot, cdiSpecs);
    }

    public OperatingSystem withRuntime(String newRuntime) {
        return new OperatingSystem(id, version, layout, newRuntime, kubeletRoot, cdiSpecs);
    }

    public OperatingSystem withKubeletRoot(String directory) {
        return new OperatingSystem(id, version, layout, runtime, directory, cdiSpecs);
    }

    public OperatingSystem withCdiSpecs() {
        return new OperatingSystem(id, version, layout, runtime, kubeletRoot, true);
    }

    /** The container runtime's configuration file. */
    public String runtimeConfig() {
        return isCrio() ? "/etc/crio/crio.conf" : "/" + layout.containerdConfig;
    }

    public String containerdSocket() {
        return switch (layout) {
            case K3S -> "/run/k3s/containerd/containerd.sock";
            case K0S -> "/run/k0s/containerd.sock";
            case MICROK8S -> "/var/snap/microk8s/common/run/containerd.sock";
            default -> "/run/containerd/containerd.sock";
        };
    }

    public boolean isCrio() {
        return runtime.startsWith("cri-o");
    }

    /** What NVIDIA's toolkit adds to the runtime's configuration. */
    public String nvidiaHandler(String program) {
        return isCrio()
                ? "[crio.runtime.runtimes.nvidia]\nruntime_path = \"%s\"\n".formatted(program)
                : "[plugins.\"io.containerd.grpc.v1.cri\".containerd.runtimes.nvidia.options]\nBinaryName = \"%s\"\n"
                        .formatted(program);
    }
}
