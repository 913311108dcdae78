package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.api.Messages;
import dev.gpunode.core.input.BadInputException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Finds GPU Operator's values in a tree: at its root, or under a parent chart's key. It never guesses between two places. */
final class ValuesSearch {
    /** The keys under which tools store values as YAML text. */
    static final String TEXT_KEYS = "values|valuesContent|.*values.*\\.ya?ml";

    private static final Set<String> SECTIONS =
            Set.of(("ccManager cdi daemonsets dcgm dcgmExporter devicePlugin draDriver driver"
                            + " gdrcopy gds gfd gpuCluster hostPaths kataManager mig migManager nodeStatusExporter sandboxDevicePlugin"
                            + " sandboxWorkloads toolkit validator vfioManager vgpuDeviceManager vgpuManager")
                    .split(" "));

    /** Many other charts also have these sections. */
    private static final Set<String> COMMON_SECTIONS = Set.of("nfd", "node-feature-discovery", "operator");

    /** The keys that distinguish a section of GPU Operator, such as "driver", from another chart's section of that name. */
    private static final Pattern SETTING = Pattern.compile(
            "enabled|version|repository|image.*|env|args|resources|config|.*Config|strategy|defaultWorkload|rdma"
                    + "|upgradePolicy|use[A-Z].*|kernelModuleType|tolerations|.*Dir|serviceMonitor|deployCR");

    /** An object in the tree. The path has a dot before each key, and is empty for the root of a file. */
    record Location(String path, JsonNode values) {
        String name() {
            return path.isEmpty() ? "." : path.substring(1);
        }

        boolean contains(Location other) {
            return other.path.startsWith(path + ".");
        }

        boolean hasSettings() {
            return SECTIONS.stream()
                    .flatMap(section -> values.path(section).propertyStream())
                    .anyMatch(field -> SETTING.matcher(field.getKey()).matches());
        }

        private boolean hasSections() {
            return Stream.concat(SECTIONS.stream(), COMMON_SECTIONS.stream())
                    .anyMatch(section -> values.path(section).isObject());
        }
    }

    private final Location root;
    private final List<Location> locations = new ArrayList<>();

    ValuesSearch(Location root) {
        this.root = root;
        collect(root.path, root.values);
    }

    Location root() {
        return root;
    }

    /** With a key, it considers only the values at or under a path that ends with that key. */
    Optional<Location> find(@Nullable String key) {
        if (key == null) {
            return single(candidates());
        }
        if (key.equals(".")) {
            return Optional.of(root);
        }
        var keyed = filter(locations, location -> location.path.endsWith("." + key));
        if (keyed.isEmpty()) {
            return (root.path + ".").contains("." + key + ".") ? find(null) : Optional.empty();
        }
        var filled = filter(keyed, Location::hasSettings);
        return filled.stream()
                .filter(location -> location.name().equals(key))
                .findFirst()
                .or(() -> single(filled))
                .or(() -> single(innermost(keyed))
                        .map(found -> new ValuesSearch(found).find(null).orElse(found)));
    }

    static boolean mentionsGpuOperator(String name) {
        return name.matches("(?is).*gpu[-_]?operator.*");
    }

    /** The locations below the root whose key is named after GPU Operator. */
    List<Location> named() {
        return filter(
                locations, it -> root.contains(it) && mentionsGpuOperator(it.path.substring(it.path.lastIndexOf('.'))));
    }

    /** The locations with settings that could be GPU Operator's. */
    List<Location> withSettings() {
        return filter(locations, Location::hasSettings);
    }

    /** Rejects the input if there is more than one location. */
    static Optional<Location> single(List<Location> found) {
        if (found.size() > 1) {
            var names = Messages.some(found.stream().map(Location::name).toList());
            throw new BadInputException("any of " + names + " may contain GPU Operator's values; name one with --key");
        }
        return found.stream().findFirst();
    }

    private List<Location> candidates() {
        var filled = withSettings();
        var named = named();
        var underName =
                filter(filled, found -> named.stream().anyMatch(key -> key.equals(found) || key.contains(found)));
        if (!underName.isEmpty()) {
            // Settings beside the named key belong to another chart. Settings above it may also be GPU Operator's.
            Predicate<Location> above = found -> underName.stream().anyMatch(found::contains);
            return filter(filled, above.or(underName::contains));
        }
        if (!named.isEmpty() || !filled.isEmpty()) {
            return Stream.concat(innermost(named).stream(), filled.stream()).toList();
        }
        var sparse = filter(locations, Location::hasSections);
        return filter(sparse, found -> sparse.stream().noneMatch(other -> other.contains(found)));
    }

    private static List<Location> innermost(List<Location> all) {
        return filter(all, location -> all.stream().noneMatch(location::contains));
    }

    private static List<Location> filter(List<Location> all, Predicate<Location> condition) {
        return all.stream().filter(condition).toList();
    }

    private void collect(String path, JsonNode node) {
        for (int i = 0; node.isArray() && i < node.size(); i++) {
            collect(path + "." + i, node.path(i));
        }
        if (!node.isObject()) {
            return;
        }
        var location = new Location(path, node);
        locations.add(location);
        boolean filled = location.hasSettings();
        node.forEachEntry((key, value) -> {
            if (value.isTextual() && key.matches(TEXT_KEYS)) {
                collect(path + "." + key, HelmValues.mergeAll(HelmValues.documents(value, key)));
            } else if (!key.matches("validator|extraObjects") && !(filled && SECTIONS.contains(key))) {
                // The validator has its own sections named driver and toolkit, and so can an extra object.
                collect(path + "." + key, value);
            }
        });
    }
}
