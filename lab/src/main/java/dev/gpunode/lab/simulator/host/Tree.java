package dev.gpunode.lab.simulator.host;

import java.nio.file.Path;
import java.util.Collections;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/** A host's files at one instant, in memory. Paths are relative to the host's root. */
public final class Tree {
    public sealed interface Entry {}

    public record Directory() implements Entry {}

    /** A character of the content is a byte. */
    public record File(String content) implements Entry {}

    public record Link(String target) implements Entry {}

    /** A file whose readers block until it is replaced. */
    public record Blocked() implements Entry {}

    /** What the kernel does with a value that is written to a file. */
    interface Store extends Function<String, CompletableFuture<Errno>> {}

    private final NavigableMap<String, Entry> entries = new TreeMap<>();
    private final NavigableMap<String, Store> stores = new TreeMap<>();

    Tree() {}

    /** Every entry, each directory before what it holds. */
    public NavigableMap<String, Entry> entries() {
        return Collections.unmodifiableNavigableMap(entries);
    }

    /** The path with every link followed, if something is there. */
    public Optional<String> resolve(String path) {
        var at = "";
        for (var name : path.split("/", -1)) {
            if (name.equals("..")) {
                at = parent(at);
            } else if (!name.isEmpty() && !name.equals(".")) {
                var next = at.isEmpty() ? name : at + "/" + name;
                var found = entries.get(next) instanceof Link link
                        ? resolve(link.target().startsWith("/") ? link.target() : at + "/" + link.target())
                        : Optional.of(next).filter(entries::containsKey);
                if (found.isEmpty()) {
                    return found;
                }
                at = found.get();
            }
        }
        return Optional.of(at);
    }

    Optional<Store> store(String resolvedPath) {
        return Optional.ofNullable(stores.get(resolvedPath));
    }

    void directory(String path) {
        put(path, new Directory());
    }

    void file(String path, String content) {
        put(path, new File(content));
    }

    /** A file of one line. */
    void line(String path, Object value) {
        file(path, value + "\n");
    }

    /** A relative link to another path of the tree. */
    void link(String path, String to) {
        put(path, new Link(Path.of(parent(path)).relativize(Path.of(to)).toString()));
    }

    void attribute(String path, Entry shown, Store store) {
        put(path, shown);
        stores.put(path, store);
    }

    void put(String path, Entry entry) {
        entries.put(path, entry);
        var directory = parent(path);
        if (!directory.isEmpty() && !entries.containsKey(directory)) {
            directory(directory);
        }
    }

    static String parent(String path) {
        return path.substring(0, Math.max(0, path.lastIndexOf('/')));
    }
}
