package dev.gpunode.lab.simulator.host;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The host's mount table: layers that stack, and unmounts that propagate between the peers of a shared mount. */
final class Mounts {
    static final String DRIVER_ROOT = "/run/nvidia/driver";

    /** Mounts of one {@code group} are peers while they are shared. A slave mount propagates nothing. */
    private record Mount(int id, int parent, String point, String type, int group, boolean shared) {
        String line() {
            return "%d %d 0:%d / %s rw,relatime %s:%d - %s %s rw\n"
                    .formatted(id, parent, group, point, shared ? "shared" : "master", group, type, type);
        }
    }

    private final List<Mount> table = new ArrayList<>();
    private int nextId = 21;

    Mounts() {
        table.add(new Mount(20, 1, "/", "ext4", 20, true));
        mount("/proc", "proc");
        mount("/sys", "sysfs");
        mount("/sys/fs/cgroup", "cgroup2");
        mount("/dev", "devtmpfs");
        mount("/dev/pts", "devpts");
        mount("/dev/shm", "tmpfs");
        mount("/run", "tmpfs");
    }

    List<String> points() {
        return table.stream().map(Mount::point).toList();
    }

    String mountinfo() {
        return table.stream().map(Mount::line).collect(Collectors.joining());
    }

    boolean isMountPoint(String path) {
        return at(path).isPresent();
    }

    /** Adds a layer: a container's root, with recursive binds of the host's {@code /dev} and {@code /sys}. */
    void bindContainerRoot(String point) {
        mount(point, "overlay");
        mount(point + "/proc", "proc");
        mount(point + "/lib/firmware", "tmpfs");
        Stream.of("/dev", "/sys")
                .flatMap(source -> at(source).stream().flatMap(this::tree))
                .toList()
                .forEach(source -> add(point + source.point(), source.type(), source.group()));
    }

    /** {@code mount --make-rslave}, which reaches only the top layer. */
    Errno makeSlaves(String path) {
        var top = at(path);
        var slaves = top.stream().flatMap(this::tree).toList();
        table.replaceAll(
                m -> slaves.contains(m) ? new Mount(m.id(), m.parent(), m.point(), m.type(), m.group(), false) : m);
        return top.isPresent() ? Errno.OK : Errno.EINVAL;
    }

    /** {@code umount -l}: detaches the top layer with its submounts, and the same mounts under each peer. */
    Errno detach(String path) {
        var top = at(path).filter(mount -> !path.equals("/"));
        var going = top.stream().flatMap(this::tree).toList();
        var copies = going.stream()
                .flatMap(this::copiesUnderPeers)
                .flatMap(this::tree)
                .toList();
        table.removeAll(going);
        table.removeAll(copies);
        return top.isPresent() ? Errno.OK : Errno.EINVAL;
    }

    private Stream<Mount> copiesUnderPeers(Mount mount) {
        return table.stream()
                .filter(parent -> parent.id() == mount.parent() && parent.shared())
                .flatMap(parent -> table.stream()
                        .filter(peer -> peer.group() == parent.group())
                        .flatMap(peer -> children(peer)
                                .filter(copy -> copy.point()
                                        .equals(peer.point()
                                                + mount.point()
                                                        .substring(
                                                                parent.point().length())))));
    }

    private void mount(String point, String type) {
        add(point, type, nextId);
    }

    private void add(String point, String type, int group) {
        table.add(new Mount(nextId++, holding(table.get(0), point).id(), point, type, group, true));
    }

    private Optional<Mount> at(String path) {
        return Optional.of(holding(table.get(0), path))
                .filter(mount -> mount.point().equals(path));
    }

    /** Walks a path as the kernel does, so a layer hides everything that is mounted on the layer below. */
    private Mount holding(Mount from, String path) {
        return children(from)
                .filter(child -> (path + "/").startsWith(child.point() + "/"))
                .min(Comparator.comparing(child -> child.point().length()))
                .map(child -> holding(child, path))
                .orElse(from);
    }

    private Stream<Mount> children(Mount parent) {
        return table.stream().filter(mount -> mount.parent() == parent.id());
    }

    private Stream<Mount> tree(Mount top) {
        return Stream.concat(Stream.of(top), children(top).flatMap(this::tree));
    }
}
