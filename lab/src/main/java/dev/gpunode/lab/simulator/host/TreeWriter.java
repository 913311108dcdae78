package dev.gpunode.lab.simulator.host;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.NavigableMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a directory equal to a {@link Tree}, for readers that take no lock. Files and whole directories are added and
 * removed by rename. A link is added after its target and removed before it. Files that others put in the directory
 * stay.
 */
final class TreeWriter {
    private final Path root;
    private final Path staged;
    private NavigableMap<String, Tree.Entry> shown = new TreeMap<>();

    TreeWriter(Path root, Path scratch) {
        this.root = root;
        this.staged = scratch.resolve("staged");
    }

    void show(Tree tree) {
        var wanted = tree.entries();
        try {
            for (var path : linksLast(topmost(shown, wanted), shown, true)) {
                replace(path, null);
            }
            var changed = topmost(wanted, shown);
            wanted.forEach((path, entry) -> {
                if (shown.containsKey(path) && !entry.equals(shown.get(path))) {
                    changed.add(path);
                }
            });
            for (var path : linksLast(changed, wanted, false)) {
                stage(path, wanted);
                replace(path, wanted.get(path));
            }
            shown = wanted;
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot update the simulated host in " + root, e);
        }
    }

    /** Deletes what others have put in one of the tree's empty directories. */
    void empty(String directory) {
        try (var children = Files.list(root.resolve(directory))) {
            for (var child : children.toList()) {
                Files.move(child, staged, ATOMIC_MOVE);
                Disk.delete(staged);
            }
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot empty " + root.resolve(directory), e);
        }
    }

    /** Wakes every blocked reader, and blocks no later one. */
    void close() {
        try {
            for (var entry : shown.entrySet()) {
                if (entry.getValue() instanceof Tree.Blocked) {
                    Files.createFile(staged);
                    replace(entry.getKey(), new Tree.File(""));
                }
            }
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot wake the readers of " + root, e);
        }
    }

    /** The paths that only {@code these} has, without those whose directory only it has. */
    private static List<String> topmost(NavigableMap<String, Tree.Entry> these, NavigableMap<String, Tree.Entry> not) {
        var paths = new ArrayList<>(these.keySet());
        paths.removeIf(path -> not.containsKey(path) || (path.contains("/") && !not.containsKey(Tree.parent(path))));
        return paths;
    }

    private static List<String> linksLast(List<String> paths, NavigableMap<String, Tree.Entry> tree, boolean reversed) {
        var order = Comparator.comparing((String path) -> tree.get(path) instanceof Tree.Link);
        return paths.stream().sorted(reversed ? order.reversed() : order).toList();
    }

    private void stage(String path, NavigableMap<String, Tree.Entry> wanted) throws IOException {
        create(staged, wanted.get(path));
        // '0' is the character after '/'.
        for (var below : wanted.subMap(path + "/", path + "0").entrySet()) {
            create(staged.resolve(below.getKey().substring(path.length() + 1)), below.getValue());
        }
    }

    private static void create(Path path, Tree.@Nullable Entry entry) throws IOException {
        if (entry instanceof Tree.File file) {
            Files.writeString(path, file.content(), ISO_8859_1);
        } else if (entry instanceof Tree.Link link) {
            Files.createSymbolicLink(path, Path.of(link.target()));
        } else if (entry instanceof Tree.Blocked) {
            Disk.createFifo(path);
        } else {
            Files.createDirectory(path);
        }
    }

    /** Puts what is staged at the path, or with no successor removes the path. */
    private void replace(String path, Tree.@Nullable Entry successor) throws IOException {
        var fifos = new ArrayList<FileChannel>();
        try {
            // Opening a FIFO wakes the readers that sleep in open(), and closing it ends their read.
            for (var entry : shown.subMap(path, path + "0").entrySet()) {
                boolean inside = entry.getKey().equals(path) || entry.getKey().startsWith(path + "/");
                if (inside && entry.getValue() instanceof Tree.Blocked) {
                    fifos.add(FileChannel.open(root.resolve(entry.getKey()), READ, WRITE));
                }
            }
            if (successor == null) {
                Files.move(root.resolve(path), staged, ATOMIC_MOVE);
                Disk.delete(staged);
            } else {
                Files.move(staged, root.resolve(path), ATOMIC_MOVE);
            }
            if (successor instanceof Tree.File file && !fifos.isEmpty()) {
                fifos.get(0).write(ByteBuffer.wrap(file.content().getBytes(ISO_8859_1)));
            }
        } finally {
            for (var fifo : fifos) {
                fifo.close();
            }
        }
    }
}
