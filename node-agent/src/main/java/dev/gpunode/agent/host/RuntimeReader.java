package dev.gpunode.agent.host;

import com.fasterxml.jackson.databind.JsonNode;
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
                .map(section -> settings(section, "/runtime_path", "default_runtime"))
                .reduce(RuntimeSettings::overlaidBy);
        var named = sections.stream().map(section -> section.get("hooks_dir")).filter(Objects::nonNull);
        var last = named.reduce((earlier, later) -> later);
        var hookDirectories = last.map(ConfigFiles::texts).orElse(List.of(CRIO_HOOKS));
        var hookFiles = hookDirectories.stream().flatMap(files::children).filter(path -> path.endsWith(".json"));
        var hooks = hookFiles.flatMap(path -> new ConfigFiles(files).json(path).stream());
        var programs = hooks.map(tree -> tree.at("/hook/path").asText(""));
        var hook = programs.filter(it -> it.contains("nvidia-container-")).findFirst();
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
        var file = new ConfigFiles(files).json("/etc/docker/daemon.json");
        var settings = file.map(tree -> settings(tree, "/path", "default-runtime"));
        return settings.map(it -> new Runtimes.Other(it, null, null)).orElse(Runtimes.Other.ABSENT);
    }

    private static RuntimeSettings settings(JsonNode section, String program, String defaultKey) {
        var handlers = ConfigFiles.column(section.path("runtimes"), program);
        return new RuntimeSettings(handlers, section.path(defaultKey).textValue(), null);
    }
}
