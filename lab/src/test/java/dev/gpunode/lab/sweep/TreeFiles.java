package dev.gpunode.lab.sweep;

import dev.gpunode.agent.host.HostFiles;
import dev.gpunode.lab.simulator.host.Fingerprint;
import dev.gpunode.lab.simulator.host.MemoryHost;
import dev.gpunode.lab.simulator.host.Tree;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiConsumer;
import java.util.function.Predicate;

/** Gives the agent access to the files of a {@link MemoryHost}. */
record TreeFiles(MemoryHost host, BiConsumer<String, String> writer) implements HostFiles {
    private static final Map<Long, List<String>> LISTINGS = new ConcurrentHashMap<>();

    @Override
    public Path root() {
        return MemoryHost.ROOT;
    }

    @Override
    public Path path(String relative) {
        return Path.of(MemoryHost.ROOT + "/" + relative);
    }

    @Override
    public Optional<String> text(String relative) {
        return content(relative).map(String::strip);
    }

    @Override
    public Optional<byte[]> head(String relative, int length) {
        return content(relative)
                .map(text -> text.substring(0, Math.min(length, text.length())).getBytes(StandardCharsets.ISO_8859_1));
    }

    @Override
    public Optional<List<String>> lines(String relative, Predicate<String> wanted) {
        return content(relative).map(text -> text.lines().filter(wanted).toList());
    }

    @Override
    public Optional<Path> link(String relative) {
        return entry(relative).map(entry -> Path.of(((Tree.Link) entry).target()));
    }

    @Override
    public List<String> list(String relative) {
        // The agent lists a GPU's MIG instances on every pass.
        return relative.startsWith("proc/driver/")
                ? LISTINGS.computeIfAbsent(
                        Fingerprint.mix(host.deviceState(), relative.hashCode()), key -> names(relative))
                : names(relative);
    }

    private List<String> names(String relative) {
        var names = new TreeSet<String>();
        addChildren(host.files(), plain(relative), names);
        if (!isVolatile(plain(relative))) {
            host.tree()
                    .resolve(relative)
                    .ifPresent(directory -> addChildren(host.tree().entries(), directory, names));
        }
        return List.copyOf(names);
    }

    @Override
    public boolean exists(String relative) {
        var path = plain(relative);
        // The agent looks for modprobe.d before each modprobe, and the simulated host never has one.
        return host.files().containsKey(path)
                || (!isVolatile(path)
                        && !path.endsWith("modprobe.d")
                        && entry(path).isPresent());
    }

    @Override
    public boolean isDirectory(String relative) {
        return followed(relative).filter(Tree.Directory.class::isInstance).isPresent();
    }

    @Override
    public Optional<Instant> modified(String relative) {
        return followed(relative).map(entry -> Instant.EPOCH);
    }

    @Override
    public OptionalLong characterDevice(String relative) {
        return OptionalLong.empty();
    }

    @Override
    public void replace(String relative, String text) {
        writer.accept(plain(relative), text);
    }

    @Override
    public void replacePrivately(String relative, String text) {
        replace(relative, text);
    }

    @Override
    public void makePrivate(String relative) {
        // Files in memory have no mode.
    }

    @Override
    public void createLink(String relative, String target) {
        writer.accept(plain(relative), target);
    }

    @Override
    public void remove(String relative) {
        writer.accept(plain(relative), null);
    }

    private Optional<String> content(String relative) {
        var path = plain(relative);
        var written = host.files().get(path);
        if (written != null || isVolatile(path)) {
            return Optional.ofNullable(written);
        }
        return followed(path).map(entry -> {
            Violation.unless(
                    entry instanceof Tree.File,
                    "P1 no blocking read",
                    () -> "the agent reads " + path + ", which is " + entry);
            return ((Tree.File) entry).content();
        });
    }

    private Optional<Tree.Entry> followed(String relative) {
        return host.tree().resolve(relative).map(host.tree().entries()::get);
    }

    private Optional<Tree.Entry> entry(String relative) {
        int slash = relative.lastIndexOf('/');
        return host.tree()
                .resolve(relative.substring(0, Math.max(0, slash)))
                .map(directory -> host.tree().entries().get(plain(directory + "/" + relative.substring(slash + 1))));
    }

    /** Whether the path holds only files that programs have written, and none from the simulated kernel. */
    private static boolean isVolatile(String path) {
        return path.startsWith("run/")
                || path.startsWith("var/lib/gpunode")
                || path.startsWith("var/lib/kubelet")
                || path.equals(Programs.FEATURES);
    }

    private static void addChildren(NavigableMap<String, ?> entries, String directory, Set<String> names) {
        for (var path : entries.subMap(directory + "/", directory + "0").keySet()) {
            int end = path.indexOf('/', directory.length() + 1);
            names.add(path.substring(directory.length() + 1, end < 0 ? path.length() : end));
        }
    }

    private static String plain(String path) {
        return path.startsWith("/") ? plain(path.substring(1)) : path;
    }
}
