package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.api.Messages;
import dev.gpunode.core.input.BadInputException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Finds GPU Operator's values in a tree: at its top, or under a parent chart's key. It never picks one of two. */
final class ValuesSearch {
    static final Pattern GPU_OPERATOR = Pattern.compile("(?i)gpu[-_]?operator");

    /** The keys under which tools keep values as text. */
    static final Pattern AS_TEXT = Pattern.compile("values|valuesContent|.*values.*\\.ya?ml");

    private static final Set<String> OWN_SECTIONS = Set.of(
            "ccManager",
            "cdi",
            "daemonsets",
            "dcgm",
            "dcgmExporter",
            "devicePlugin",
            "driver",
            "gdrcopy",
            "gds",
            "gfd",
            "hostPaths",
            "kataManager",
            "mig",
            "migManager",
            "nodeStatusExporter",
            "sandboxDevicePlugin",
            "sandboxWorkloads",
            "toolkit",
            "validator",
            "vfioManager",
            "vgpuDeviceManager",
            "vgpuManager");

    /** Many other charts have these too. */
    private static final Set<String> COMMON_SECTIONS = Set.of("nfd", "node-feature-discovery", "operator");

    /** What tells GPU Operator's section "driver" from another chart's. */
    private static final Pattern SETTING = Pattern.compile(
            "enabled|version|repository|image.*|env|args|resources|config|.*Config|strategy|defaultWorkload|rdma"
                    + "|upgradePolicy|use[A-Z].*|kernelModuleType|tolerations|.*Dir|serviceMonitor");

    /**
     * An object in the tree.
     *
     * @param path its keys, each after a dot; empty for the top of a file
     */
    record Place(String path, JsonNode values) {
        String name() {
            return path.isEmpty() ? "." : path.substring(1);
        }

        boolean contains(Place other) {
            return other.path.startsWith(path + ".");
        }

        boolean hasSettings() {
            return OWN_SECTIONS.stream()
                    .flatMap(section -> values.path(section).propertyStream())
                    .anyMatch(field -> SETTING.matcher(field.getKey()).matches());
        }

        private boolean hasSections() {
            return Stream.concat(OWN_SECTIONS.stream(), COMMON_SECTIONS.stream())
                    .anyMatch(section -> values.path(section).isObject());
        }
    }

    private final Place top;
    private final List<Place> places = new ArrayList<>();

    ValuesSearch(Place top) {
        this.top = top;
        collect(top.path, top.values);
    }

    /** With a key, only the values at or under a path that ends with it. */
    Optional<Place> find(@Nullable String key) {
        if (key == null) {
            return only(candidates());
        }
        if (key.equals(".")) {
            return Optional.of(top);
        }
        var keyed =
                places.stream().filter(place -> place.path.endsWith("." + key)).toList();
        if (keyed.isEmpty()) {
            return (top.path + ".").contains("." + key + ".") ? find(null) : Optional.empty();
        }
        var filled = keyed.stream().filter(Place::hasSettings).toList();
        return filled.stream()
                .filter(place -> place.name().equals(key))
                .findFirst()
                .or(() -> only(filled))
                .or(() -> only(innermost(keyed))
                        .map(place -> new ValuesSearch(place).find(null).orElse(place)));
    }

    /** Whether a key in the tree names GPU Operator. */
    boolean namesGpuOperator() {
        return !named().isEmpty();
    }

    /** Where there are settings that could be GPU Operator's. */
    List<Place> withSettings() {
        return places.stream().filter(Place::hasSettings).toList();
    }

    static BadInputException ambiguity(List<Place> places) {
        return new BadInputException(
                "any of " + Messages.some(places.stream().map(Place::name).toList())
                        + " may hold GPU Operator's values; name one with --key");
    }

    private List<Place> candidates() {
        var filled = withSettings();
        var named = named();
        var underName = filled.stream()
                .filter(place -> named.stream().anyMatch(key -> key.equals(place) || key.contains(place)))
                .toList();
        if (!underName.isEmpty()) {
            // Settings beside the named key are another chart's. Those on the way to it may be meant as well.
            return filled.stream()
                    .filter(place ->
                            underName.contains(place) || underName.stream().anyMatch(place::contains))
                    .toList();
        }
        if (!named.isEmpty() || !filled.isEmpty()) {
            return Stream.concat(innermost(named).stream(), filled.stream()).toList();
        }
        var sparse = places.stream().filter(Place::hasSections).toList();
        return sparse.stream()
                .filter(place -> sparse.stream().noneMatch(other -> other.contains(place)))
                .toList();
    }

    private List<Place> named() {
        return places.stream()
                .filter(place -> place.path.length() > top.path.length()
                        && GPU_OPERATOR
                                .matcher(place.path.substring(place.path.lastIndexOf('.')))
                                .find())
                .toList();
    }

    private static List<Place> innermost(List<Place> places) {
        return places.stream()
                .filter(place -> places.stream().noneMatch(place::contains))
                .toList();
    }

    private static Optional<Place> only(List<Place> places) {
        if (places.size() > 1) {
            throw ambiguity(places);
        }
        return places.stream().findFirst();
    }

    private void collect(String path, JsonNode node) {
        for (int i = 0; node.isArray() && i < node.size(); i++) {
            collect(path + "." + i, node.path(i));
        }
        if (!node.isObject()) {
            return;
        }
        var place = new Place(path, node);
        places.add(place);
        boolean filled = place.hasSettings();
        for (var field : node.properties()) {
            var key = field.getKey();
            var value = field.getValue();
            if (value.isTextual() && AS_TEXT.matcher(key).matches()) {
                var documents = HelmValues.embedded(value, key);
                collect(path + "." + key, documents.stream().reduce(HelmValues.none(), HelmValues::merge));
            } else if (!key.equals("validator") && !(filled && OWN_SECTIONS.contains(key))) {
                // The validator has sections named driver and toolkit of its own.
                collect(path + "." + key, value);
            }
        }
    }
}
