package dev.gpunode.lab.simulator.host;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.dataformat.toml.TomlMapper;
import dev.gpunode.lab.simulator.host.OperatingSystem.Layout;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** The handlers that the host's container runtime gets from its files. It shares no code with the agent's reading of them. */
public record RuntimeHandlers(Privileged host) {
    private static final TomlMapper TOML = new TomlMapper();

    public boolean has(String handler) {
        var os = host.os();
        if (os.isCrio()) {
            // CRI-O reads every file in its drop-in directory: UpdateFromPath in cri-o's pkg/config/config.go.
            return Stream.concat(Stream.of(os.runtimeConfig()), filesIn("/etc/crio/crio.conf.d"))
                    .anyMatch(file -> read(file).at("/crio/runtime/runtimes").has(handler));
        }
        var sections = files().stream()
                .map(this::read)
                .map(file -> file.at(
                        file.path("version").asInt() < 3
                                ? "/plugins/io.containerd.grpc.v1.cri"
                                : "/plugins/io.containerd.cri.v1.runtime"))
                .filter(JsonNode::isObject)
                .toList();
        // containerd 1 keeps only the last file's section: mergeConfig in its services/server/config/config.go.
        boolean lastOnly = os.runtime().startsWith("containerd://1.") && os.layout() != Layout.K0S;
        return sections.stream()
                .skip(lastOnly ? Math.max(0, sections.size() - 1) : 0)
                .anyMatch(section -> section.at("/containerd/runtimes").has(handler));
    }

    /** As ensureImports in nvidia-container-toolkit's pkg/config/engine/containerd/config_drop_in.go. */
    public void addImport(String file, String pattern) {
        var tree = read(file);
        if (tree.path("imports").valueStream().noneMatch(known -> known.asText().equals(pattern))) {
            tree.withArrayProperty("imports").add(pattern);
            try {
                host.write(file, TOML.writeValueAsString(tree));
            } catch (JsonProcessingException e) {
                throw new UncheckedIOException(e);
            }
        }
    }

    /**
     * k3s regenerates its configuration when containerd restarts, and adds a handler if it finds NVIDIA's runtime:
     * SetupContainerdConfig in its pkg/agent/containerd/config_linux.go.
     */
    public void restart() {
        var os = host.os();
        if (os.layout() == Layout.K3S && !os.isCrio()) {
            var found = Stream.of("/usr/local/nvidia/toolkit", "/usr/bin")
                    .map(directory -> directory + "/nvidia-container-runtime")
                    .filter(host::exists)
                    .findFirst();
            host.write(
                    os.runtimeConfig(),
                    "version = 2\n" + found.map(os::nvidiaHandler).orElse(""));
        }
    }

    private List<String> files() {
        var layout = host.os().layout();
        if (layout == Layout.K0S) {
            // k0s merges these files itself, and ignores their imports: handleImports in its
            // worker/containerd/configurer.go.
            return matches("/etc/k0s/containerd.d/*.toml");
        }
        // MicroK8s makes its configuration from the template whenever containerd starts.
        var files = new ArrayList<>(List.of(
                layout == Layout.MICROK8S
                        ? OperatingSystem.MICROK8S_TEMPLATE
                        : host.os().runtimeConfig()));
        for (int i = 0; i < files.size(); i++) {
            var parent = Path.of(files.get(i));
            for (var name : read(parent.toString()).path("imports")) {
                var path = parent.resolveSibling(name.asText()).normalize().toString();
                files.addAll(matches(path).stream()
                        .filter(file -> !files.contains(file))
                        .toList());
            }
        }
        return files;
    }

    /** Only a file's own name may be a pattern here. */
    private List<String> matches(String pattern) {
        var path = Path.of(pattern);
        var matcher = path.getFileSystem().getPathMatcher("glob:" + pattern);
        return filesIn(String.valueOf(path.getParent()))
                .filter(file -> matcher.matches(Path.of(file)))
                .toList();
    }

    private Stream<String> filesIn(String directory) {
        return host.list(directory).stream().map(name -> directory + "/" + name);
    }

    private ObjectNode read(String file) {
        try {
            return (ObjectNode) TOML.readTree(host.read(file).orElse(""));
        } catch (JsonProcessingException e) {
            // The runtime would not start with such a file, so it has none of its handlers.
            return TOML.createObjectNode();
        }
    }
}
