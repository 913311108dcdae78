package dev.gpunode.agent.host;

import dev.gpunode.core.host.Vfio;
import dev.gpunode.core.nvidia.Nvidia;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What the module index of the running kernel says.
 *
 * @param stamp changes whenever the index may have changed
 * @param lacksNvidia whether the index exists and has no NVIDIA driver
 */
record ModuleIndex(
        String stamp, List<Vfio.Alias> vfioAliases, boolean hasVfio, boolean hasNvidia, boolean lacksNvidia) {
    /** Debian adds the package's flavour to the module's name, and aliases it back. */
    private static final Pattern NVIDIA =
            Pattern.compile("nvidia(_(current|tesla|legacy|open)(_[0-9]+(xx)?)?(_open)?)?");

    private static final Pattern MODULE_NAME = Pattern.compile("^[^: ]*?([^/: ]+)\\.ko(\\.[a-z]+)?(:|$)");

    /** The index is several megabytes long, so an earlier result is reused while its stamp is the same. */
    static ModuleIndex read(HostFiles files, @Nullable ModuleIndex earlier) {
        var directory = directory(files);
        var stamp = directory + files.modified(directory + "modules.dep") + files.modified(directory + "modules.alias");
        if (earlier != null && earlier.stamp.equals(stamp)) {
            return earlier;
        }
        var aliases = files.grep(directory + "modules.alias", line -> line.startsWith("alias vfio_pci:"))
                .map(line -> line.split("\\s+", -1))
                .filter(words -> words.length >= 3)
                .map(words -> new Vfio.Alias(words[1], words[2]))
                .toList();
        var loadable = modules(files, directory + "modules.dep");
        var builtIn = modules(files, directory + "modules.builtin");
        // Without a complete index, nothing is known to be missing, and modprobe decides.
        var lists = Stream.of(loadable, builtIn).map(it -> it.orElse(List.of(Vfio.MODULE)));
        boolean hasVfio = !aliases.isEmpty() || lists.anyMatch(names -> names.contains(Vfio.MODULE));
        boolean hasNvidia = loadable.orElse(List.of()).stream().anyMatch(NVIDIA.asMatchPredicate());
        return new ModuleIndex(stamp, aliases, hasVfio, hasNvidia, loadable.isPresent() && !hasNvidia);
    }

    private static String directory(HostFiles files) {
        var base = files.exists("lib/modules") ? "lib/modules" : "usr/lib/modules";
        var release = files.text("proc/sys/kernel/osrelease").orElseGet(() -> {
            var installed = files.list(base);
            return installed.size() == 1 ? installed.get(0) : "unknown";
        });
        return base + "/" + release + "/";
    }

    private static Optional<List<String>> modules(HostFiles files, String index) {
        return files.lines(index, line -> line.contains("vfio") || line.contains(Nvidia.DRIVER))
                .map(lines -> lines.stream()
                        .flatMap(line -> MODULE_NAME.matcher(line).results())
                        .map(name -> name.group(1).replace('-', '_'))
                        .toList());
    }
}
