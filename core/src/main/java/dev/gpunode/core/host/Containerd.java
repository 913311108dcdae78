package dev.gpunode.core.host;

import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The containerd that the kubelet uses.
 *
 * @param mainFile the configuration file that containerd is started with
 * @param unreadable why the configuration cannot be read
 * @param doubt why the kubelet may use another containerd than this one
 * @param fixedTemplate whether k3s or RKE2 generates the main file from a custom template that leaves out detected runtimes
 */
public record Containerd(
        Distribution distribution,
        String mainFile,
        String socket,
        ContainerdConfig config,
        @Nullable String unreadable,
        @Nullable String doubt,
        boolean fixedTemplate) {

    /** k0s merges the files in this directory, and follows no import in them. */
    public static final String K0S_DROP_INS = "/etc/k0s/containerd.d";

    /** Where k0s puts the result, in its releases that have containerd 1. */
    public static final String K0S_MERGED = "/run/k0s/containerd-cri.toml";

    private static final String SNAP = "/var/snap/microk8s";
    public static final String MICROK8S_TEMPLATE = SNAP + "/current/args/containerd-template.toml";

    private static final String RANCHER_SOCKET = "/run/k3s/containerd/containerd.sock";

    /** Who installed containerd, and where they keep its files. */
    public enum Distribution {
        K3S("k3s", "/var/lib/rancher/k3s/agent/etc/containerd/config.toml", RANCHER_SOCKET),
        RKE2("RKE2", "/var/lib/rancher/rke2/agent/etc/containerd/config.toml", RANCHER_SOCKET),
        K0S("k0s", "/etc/k0s/containerd.toml", "/run/k0s/containerd.sock"),
        MICROK8S("MicroK8s", SNAP + "/current/args/containerd.toml", SNAP + "/common/run/containerd.sock"),
        TALOS("Talos", "/etc/cri/containerd.toml", "/run/containerd/containerd.sock"),
        PLAIN("containerd", "/etc/containerd/config.toml", "/run/containerd/containerd.sock");

        private final String title;
        private final String mainFile;
        private final String socket;

        Distribution(String title, String mainFile, String socket) {
            this.title = title;
            this.mainFile = mainFile;
            this.socket = socket;
        }

        public String title() {
            return title;
        }

        public String mainFile() {
            return mainFile;
        }

        public String socket() {
            return socket;
        }

        /** These distributions rewrite the main file whenever they start. */
        public boolean isRancher() {
            return this == K3S || this == RKE2;
        }
    }

    public Containerd withoutImports() {
        return new Containerd(
                distribution, mainFile, socket, config.withoutImports(), unreadable, doubt, fixedTemplate);
    }

    /** The file to edit so that a change of the main file survives a restart. */
    public String editedFile() {
        return distribution == Distribution.MICROK8S ? MICROK8S_TEMPLATE : mainFile;
    }

    /** A file for the toolkit to write, if the distribution reads a directory of drop-in files by itself. */
    public Optional<String> dropIn() {
        var directory = mainFile.substring(0, mainFile.lastIndexOf('/'));
        var candidates = distribution.isRancher()
                ? List.of(directory + "/config-v3.toml.d", directory + "/config.toml.d")
                : distribution == Distribution.K0S ? List.of(K0S_DROP_INS) : List.<String>of();
        var imported = candidates.stream()
                .filter(dropIns -> config.imports(dropIns + "/*.toml") || config.imports(K0S_MERGED));
        return imported.findFirst().map(dropIns -> dropIns + "/99-nvidia.toml");
    }

    /** The file that the toolkit must take the current settings from. It otherwise asks the host's own containerd program. */
    public Optional<String> source() {
        var file = config.imports(K0S_MERGED) ? K0S_MERGED : mainFile;
        return file.equals(Distribution.PLAIN.mainFile) ? Optional.empty() : Optional.of(file);
    }

    /** True where the toolkit's edits are lost as containerd restarts. */
    public boolean discardsEdits() {
        return distribution.isRancher() && dropIn().isEmpty();
    }
}
