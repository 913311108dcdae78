package dev.gpunode.agent.host;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.core.host.Containerd;
import dev.gpunode.core.host.ContainerdConfig;
import dev.gpunode.core.host.RuntimeSettings;
import java.nio.file.FileSystems;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.TreeMap;
import java.util.regex.PatternSyntaxException;

/**
 * Follows the imports of containerd's configuration as containerd does: breadth first, and each file once. From 2.2, its
 * default configuration lists /etc/containerd/conf.d, but it loads only the imports that a file names.
 */
public record ContainerdConfigReader(HostFiles files) {
    private record Pending(Path path, boolean behindRelativePattern) {}

    /** Throws UncheckedIOException for a configuration that containerd could not load either. */
    public ContainerdConfig read(String mainFile) {
        var loaded = new ArrayList<ContainerdConfig.File>();
        var visited = new HashSet<Path>();
        var pending = new ArrayDeque<>(List.of(new Pending(Path.of(mainFile), false)));
        while (!pending.isEmpty()) {
            var next = pending.removeFirst();
            if (!visited.add(next.path)) {
                continue;
            }
            var tree = new ConfigFiles(files).toml(next.path.toString());
            if (tree.isPresent()) {
                var file = summary(tree.get(), next.behindRelativePattern);
                loaded.add(file);
                file.imports().forEach(name -> pending.addAll(resolve(next, name)));
            } else if (next.path.toString().equals(Containerd.K0S_MERGED)) {
                // A copy of a host seldom has /run, so the files that k0s merges are read instead of the result.
                pending.addAll(resolve(next, Containerd.K0S_DROP_INS + "/*.toml"));
            } else if (!loaded.isEmpty()) {
                throw HostFiles.unreadable(mainFile + " imports " + next.path + ", which does not exist");
            }
        }
        return new ContainerdConfig(List.copyOf(loaded));
    }

    private static ContainerdConfig.File summary(JsonNode tree, boolean behindRelativePattern) {
        var plugins = new TreeMap<String, RuntimeSettings>();
        for (var name : ContainerdConfig.CRI_PLUGINS) {
            var section = tree.path("plugins").path(name);
            if (section.isObject()) {
                var handlers = ConfigFiles.column(section.at("/containerd/runtimes"), "/options/BinaryName");
                var defaultHandler =
                        section.at("/containerd/default_runtime_name").textValue();
                var cdi = section.has("enable_cdi") ? section.get("enable_cdi").booleanValue() : null;
                plugins.put(name, new RuntimeSettings(handlers, defaultHandler, cdi));
            }
        }
        var imports = ConfigFiles.texts(tree.path("imports"));
        var disabled = ConfigFiles.texts(tree.path("disabled_plugins"));
        int version = tree.path("version").intValue();
        return new ContainerdConfig.File(version, behindRelativePattern, imports, disabled, plugins);
    }

    /** Only a name with an asterisk is a pattern. */
    private List<Pending> resolve(Pending parent, String name) {
        try {
            var path = parent.path.resolveSibling(name).normalize();
            if (!name.contains("*")) {
                return List.of(new Pending(path, parent.behindRelativePattern));
            }
            boolean relative = parent.behindRelativePattern || !name.startsWith("/");
            return matches(path).stream()
                    .map(match -> new Pending(match, relative))
                    .toList();
        } catch (InvalidPathException | PatternSyntaxException e) {
            throw HostFiles.unreadable(parent.path + " imports '" + name + "', which is not a valid path");
        }
    }

    private List<Path> matches(Path pattern) {
        var found = List.of(Path.of("/"));
        for (var part : pattern) {
            // Go negates a class with ^, and has no groups in braces.
            var glob = part.toString().replace("[^", "[!").replace("{", "\\{");
            var matcher = FileSystems.getDefault().getPathMatcher("glob:" + glob);
            var directories = found.stream().map(Path::toString).filter(files::isDirectory);
            var entries = directories.flatMap(files::children).map(Path::of);
            found = entries.filter(path -> matcher.matches(path.getFileName())).toList();
        }
        return found;
    }
}
