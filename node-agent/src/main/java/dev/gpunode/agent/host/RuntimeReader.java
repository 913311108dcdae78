package dev.gpunode.agent.host;

import dev.gpunode.api.policy.HostPaths;
import dev.gpunode.core.host.RuntimeSettings;
import dev.gpunode.core.host.Runtimes;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** Reads the configuration of the container runtimes. Only workload Container needs it, so errors are recorded, not thrown. */
record RuntimeReader(HostFiles files, HostPaths paths) {
    private static final String CRIO_HOOKS = "/usr/share/containers/oci/hooks.d";
    private static final int MAX_DROP_IN_DEPTH = 8;

    Runtimes read() {
        return new Runtimes(new ContainerdFinder(files, paths).find(), attempt(this::crio), attempt(this::docker));
    }

    private static Runtimes.Other attempt(Supplier<Runtimes.Other> reader) {
        try {
            return reader.get();
        } catch (UncheckedIOException e) {
            return new Runtimes.Other(null, null, e.getMessage());
        }
    }

    /** CRI-O reads every file under its drop-in directory, whatever its name (UpdateFromPath in its pkg/config/config.go). */
    private Runtimes.Other crio() {
        var sections = Stream.concat(Stream.of("/etc/crio/crio.conf"), walk("/etc/crio/crio.conf.d", 0))
                .flatMap(path -> new ConfigFiles(files).toml(path).stream())
                .map(tree -> tree.at("/crio/runtime"))
                .toList();
        var settings = sections.stream()
                .map(section -> new RuntimeSettings(
                        ConfigFiles.column(section.path("runtimes"), "/runtime_path"),
                        section.path("default_runtime").textValue(),
                        null))
                .reduce(RuntimeSettings::overlaidBy);
        var hookDirectories = sections.stream()
                .map(section -> section.get("hooks_dir"))
                .filter(Objects::nonNull)
                .reduce((earlier, later) -> later)
                .map(ConfigFiles::texts)
                .orElse(List.of(CRIO_HOOKS));
        var hook = hookDirectories.stream()
                .flatMap(files::children)
                .filter(path -> path.endsWith(".json"))
                .flatMap(path -> new ConfigFiles(files).json(path).stream())
                .map(tree -> tree.at("/hook/path").asText(""))
                .filter(program -> program.contains("nvidia-container-"))
                .findFirst();
        return new Runtimes.Other(settings.orElse(null), hook.orElse(null), null);
    }

    private Stream<String> walk(String directory, int depth) {
        if (depth > MAX_DROP_IN_DEPTH) {
            throw HostFiles.unreadable(directory + " is nested too deeply");
        }
        return files.children(directory)
                .flatMap(path -> files.isDirectory(path) ? walk(path, depth + 1) : Stream.of(path));
    }

    private Runtimes.Other docker() {
        return new ConfigFiles(files)
                .json("/etc/docker/daemon.json")
                .map(tree -> new RuntimeSettings(
                        ConfigFiles.column(tree.path("runtimes"), "/path"),
                        tree.path("default-runtime").textValue(),
                        null))
                .map(settings -> new Runtimes.Other(settings, null, null))
                .orElse(Runtimes.Other.ABSENT);
    }
}
