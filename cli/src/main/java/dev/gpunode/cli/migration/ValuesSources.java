package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.cli.migration.ValuesSearch.Location;
import dev.gpunode.core.input.BadInputException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Collects values files and releases, and computes the values that GPU Operator's chart gets from them. */
final class ValuesSources {
    /** A release, with a search over all values that are merged into it. */
    private record Candidate(ChartRelease release, ValuesSearch search) {}

    /** The signs that a release is GPU Operator's, from the strongest to the weakest. */
    private static final List<Predicate<Candidate>> SIGNS = List.of(
            found -> ValuesSearch.mentionsGpuOperator(found.release.chart())
                    || !found.search.named().isEmpty(),
            found -> ValuesSearch.mentionsGpuOperator(found.release.object()),
            found -> !found.search.withSettings().isEmpty());

    private final @Nullable String key;
    private final Notes notes;
    private final List<JsonNode> files = new ArrayList<>();
    private final List<ChartRelease> releases = new ArrayList<>();
    private int filesBeforeReleases;

    ValuesSources(@Nullable String key, Notes notes) {
        this.key = key;
        this.notes = notes;
    }

    /** Returns false if the document has none of GPU Operator's values. */
    boolean addFile(JsonNode document) {
        var search = new ValuesSearch(new Location("", document));
        // A key such as HelmRelease/gpus selects an object, so it does not apply to a file.
        var found = document.isObject() && document.isEmpty()
                ? Optional.of(search.root())
                : search.find(key != null && key.contains("/") ? null : key);
        found.ifPresent(location -> {
            files.add(location.values());
            reportOtherSettings(search, location);
        });
        return found.isPresent();
    }

    /** Returns false if the object has no values for any chart. */
    boolean addReleases(JsonNode object) {
        if (releases.isEmpty()) {
            filesBeforeReleases = files.size();
        }
        return releases.addAll(ChartRelease.allIn(object).stream()
                .filter(release -> !DraInputs.isDriverChart(release))
                .toList());
    }

    /** Returns nothing if none of the sources is GPU Operator's. */
    Optional<JsonNode> values() {
        var layers = new ArrayList<>(files);
        var byName = patchedReleases();
        var standalone = new LinkedHashMap<>(byName);
        byName.values().forEach(release -> release.references().forEach(other -> standalone.remove(other.source())));
        var candidates = standalone.values().stream()
                .map(release -> candidate(release, byName))
                .toList();
        var chosen = choose(candidates);
        for (var candidate : candidates) {
            var release = candidate.release;
            var search = candidate.search;
            if (!chosen.equals(Optional.of(search.root()))) {
                notes.dropped(release.name(), "These look like another chart's values. If they are not, use --key.");
                continue;
            }
            var location = search.find(key).orElse(search.root());
            reportOtherSettings(search, location);
            boolean customChart = release.customChart() || !location.equals(search.root());
            reportUnreadValues(release, customChart, byName.keySet());
            // In these cases the files replace what the release refers to, and its own values override them.
            boolean last = customChart || !release.references().isEmpty();
            layers.add(last ? layers.size() : filesBeforeReleases, location.values());
        }
        return layers.stream().reduce(HelmValues::merge);
    }

    /** Returns the releases by name. An object that names no chart is a patch for the object of the same name that does. */
    private Map<String, ChartRelease> patchedReleases() {
        var byName = new LinkedHashMap<String, ChartRelease>();
        Comparator<ChartRelease> patchesLast =
                Comparator.comparing(release -> release.chart().isEmpty());
        for (var release : releases.stream().distinct().sorted(patchesLast).toList()) {
            if (byName.containsKey(release.name()) && !release.chart().isEmpty()) {
                throw new BadInputException(
                        release.object() + " has two different definitions; give only the one that the cluster uses");
            }
            byName.merge(release.name(), release, ChartRelease::with);
        }
        return byName;
    }

    private static Candidate candidate(ChartRelease release, Map<String, ChartRelease> byName) {
        JsonNode values = HelmValues.none();
        for (var reference : release.references()) {
            var source = byName.get(reference.source());
            values = source == null ? values : HelmValues.merge(values, source.values());
        }
        values = release.applyParameters(HelmValues.merge(values, release.values()));
        return new Candidate(release, new ValuesSearch(new Location("." + release.name(), values)));
    }

    /** Returns the root of GPU Operator's release. The strongest sign decides, and only one release may show it. */
    private Optional<Location> choose(List<Candidate> candidates) {
        var allowed = candidates.stream()
                .filter(found -> key == null || found.search.find(key).isPresent())
                .toList();
        for (var sign : SIGNS) {
            if (allowed.stream().anyMatch(sign)) {
                return ValuesSearch.single(roots(allowed.stream().filter(sign)));
            }
        }
        if (key != null && allowed.isEmpty() && files.isEmpty() && !candidates.isEmpty()) {
            var names = roots(candidates.stream()).stream().map(Location::name).collect(Collectors.joining(", "));
            throw new BadInputException("--key " + key + " matches nothing; there are values at " + names);
        }
        return key == null ? Optional.empty() : ValuesSearch.single(roots(allowed.stream()));
    }

    private static List<Location> roots(Stream<Candidate> candidates) {
        return candidates.map(candidate -> candidate.search.root()).toList();
    }

    private void reportOtherSettings(ValuesSearch search, Location used) {
        var text = "These look like another chart's values, so import read " + used.name()
                + ". If that is wrong, use --key.";
        for (var other : search.withSettings()) {
            if (key == null && !other.equals(used)) {
                notes.check(other.name(), text);
            }
        }
    }

    private void reportUnreadValues(ChartRelease release, boolean customChart, Set<String> given) {
        if (customChart && files.isEmpty()) {
            var text = "Its chart may set more values. Add its values.yaml, or import the ClusterPolicy.";
            notes.check(release.object(), text);
        }
        for (var reference : release.references()) {
            var setting = release.object() + "." + reference.field();
            var source = reference.source();
            if (given.contains(source)) {
                continue;
            }
            if (reference.isValuesFile() && !files.isEmpty()) {
                notes.check(setting, "import assumes that your values files include " + source + ".");
            } else {
                var remedy = reference.isValuesFile() ? "Add them as a file, or import" : "Import";
                notes.lost(setting, "The values from " + source + " were not read. " + remedy + " the ClusterPolicy.");
            }
        }
    }
}
