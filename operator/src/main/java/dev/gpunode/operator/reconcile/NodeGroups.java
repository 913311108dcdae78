package dev.gpunode.operator.reconcile;

import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import java.util.HashMap;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Keeps the names for a {@link FleetSummary} sorted as nodes change. Not thread-safe. */
final class NodeGroups {
    private final Set<String> singles = new TreeSet<>();
    private final Map<NodeGroupKey, Group> groups = new HashMap<>();
    private final Map<String, Group> groupOf = new HashMap<>();

    private record Group(NodeGroupKey likeness, NavigableSet<String> names) {}

    void put(String name, @Nullable ManagedNode member) {
        singles.remove(name);
        var left = groupOf.remove(name);
        if (left != null && left.names.remove(name) && left.names.isEmpty()) {
            groups.remove(left.likeness);
        }
        if (member == null || NodeGroupKey.isNobodys(member)) {
            return;
        }
        NodeGroupKey.of(member)
                .map(likeness -> groups.computeIfAbsent(likeness, key -> new Group(key, new TreeSet<>())))
                .ifPresentOrElse(
                        group -> {
                            group.names.add(name);
                            groupOf.put(name, group);
                        },
                        () -> singles.add(name));
    }

    /** The nodes in {@code listed} stand for themselves alone. */
    FleetSummary roll(Set<String> listed, Function<String, Optional<ManagedNode>> members) {
        var names = new TreeSet<>(singles);
        names.addAll(listed);
        var unlisted = new HashMap<String, Integer>();
        var takenOut = listed.stream()
                .map(groupOf::get)
                .filter(Objects::nonNull)
                .collect(Collectors.groupingBy(Group::likeness, Collectors.counting()));
        groups.forEach((likeness, group) -> group.names.stream()
                .filter(name -> !listed.contains(name))
                .findFirst()
                .ifPresent(first -> {
                    names.add(first);
                    unlisted.put(
                            first,
                            group.names.size()
                                    - 1
                                    - takenOut.getOrDefault(likeness, 0L).intValue());
                }));
        return new FleetSummary(
                names.stream().map(members).flatMap(Optional::stream).toList(), unlisted);
    }
}
