package dev.gpunode.core.host;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * containerd's configuration files, merged by the rules of LoadConfig in its server/config/config.go.
 *
 * @param files in the order in which containerd loads them, with the main file first
 */
public record ContainerdConfig(List<File> files) {
    public static final ContainerdConfig NONE = new ContainerdConfig(List.of());

    /** The name of the CRI plugin in configuration versions 1, 2 and 3. */
    public static final List<String> CRI_PLUGINS =
            List.of("cri", "io.containerd.grpc.v1.cri", "io.containerd.cri.v1.runtime");

    private static final String CRI_1 = CRI_PLUGINS.get(0);
    private static final String CRI_2 = CRI_PLUGINS.get(1);
    private static final String CRI_3 = CRI_PLUGINS.get(2);

    /**
     * The relevant content of one file.
     *
     * @param version 0 if the file has none
     * @param behindRelativePattern whether it is imported through a pattern that is not an absolute path
     * @param plugins its sections for the CRI plugin, by name
     */
    public record File(
            int version,
            boolean behindRelativePattern,
            List<String> imports,
            List<String> disabledPlugins,
            Map<String, RuntimeSettings> plugins) {

        private RuntimeSettings section(String name) {
            return plugins.getOrDefault(name, RuntimeSettings.NONE);
        }

        /** containerd 2 first gives the plugins of a version 1 file their names of version 2. */
        private RuntimeSettings secondSection() {
            return version <= 1 && plugins.containsKey(CRI_1) ? section(CRI_1) : section(CRI_2);
        }
    }

    /** The settings that the CRI plugin gets in that release. Empty if the plugin is disabled. */
    public Optional<RuntimeSettings> readBy(ContainerdVersion release) {
        // Before 1.7.16, a relative pattern was matched against containerd's working directory.
        var loaded = files.stream()
                .filter(file -> !file.behindRelativePattern || release.isAtLeast(1, 7, 16))
                .toList();
        if (loaded.stream().anyMatch(file -> file.disabledPlugins.stream().anyMatch(CRI_PLUGINS::contains))) {
            return Optional.empty();
        }
        if (release.isAtLeast(2, 3, 0)) {
            return Optional.of(migratedThenMerged(loaded));
        }
        return Optional.of(release.isAtLeast(2, 0, 0) ? mergedThenMigrated(loaded) : replaced(loaded));
    }

    /** The releases that can load these files, one for each way of reading them, oldest first. */
    public List<ContainerdVersion> possibleReleases() {
        int version = files.stream().mapToInt(File::version).max().orElse(0);
        var all = List.of(
                new ContainerdVersion(1, 7, 16), new ContainerdVersion(2, 0, 0), new ContainerdVersion(2, 3, 0));
        return all.subList(Math.min(2, Math.max(0, version - 2)), all.size());
    }

    public ContainerdConfig withoutImports() {
        return new ContainerdConfig(files.subList(0, Math.min(1, files.size())));
    }

    public boolean imports(String path) {
        return !files.isEmpty() && files.get(0).imports.contains(path);
    }

    /** In containerd 1, a later file replaces a plugin's whole section, and the last version decides which section counts. */
    private static RuntimeSettings replaced(List<File> loaded) {
        var sections = new HashMap<String, RuntimeSettings>();
        int version = 1;
        for (var file : loaded) {
            sections.putAll(file.plugins);
            version = file.version == 0 ? version : file.version;
        }
        return sections.getOrDefault(version == 1 ? CRI_1 : CRI_2, RuntimeSettings.NONE);
    }

    /** In 2.0 to 2.2, the old section is migrated only if the last file that gives a version gives version 2. */
    private static RuntimeSettings mergedThenMigrated(List<File> loaded) {
        var second = RuntimeSettings.NONE;
        var third = RuntimeSettings.NONE;
        int version = 3;
        for (var file : loaded) {
            second = second.overlaidBy(file.secondSection());
            third = third.overlaidBy(file.section(CRI_3));
            version = file.version <= 1 ? version : file.version;
        }
        return version < 3 ? third.completedFrom(second) : third;
    }

    /** From 2.3, each file older than version 4 is migrated by itself. */
    private static RuntimeSettings migratedThenMerged(List<File> loaded) {
        var merged = RuntimeSettings.NONE;
        for (var file : loaded) {
            var third = file.section(CRI_3);
            merged = merged.overlaidBy(file.version < 4 ? third.completedFrom(file.secondSection()) : third);
        }
        return merged;
    }
}
