package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.cli.migration.ValuesSearch.Place;
import dev.gpunode.core.input.BadInputException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Collects values files and releases, and works out the values that GPU Operator's chart gets from them. */
final class ValuesSources {
    private final @Nullable String key;
    private final List<Note> notes;
    private final List<JsonNode> files = new ArrayList<>();
    private final List<ChartRelease> releases = new ArrayList<>();
    private int filesBeforeReleases;

    /** A release with all that is merged into its values. */
    private record Candidate(ChartRelease release, Place top, ValuesSearch search) {
        boolean hasNamedChart() {
            return ValuesSearch.GPU_OPERATOR.matcher(release.chart()).find() || search.namesGpuOperator();
        }

        boolean hasNamedObject() {
            return ValuesSearch.GPU_OPERATOR.matcher(release.object()).find();
        }

        boolean hasSettings() {
            return !search.withSettings().isEmpty();
        }
    }

    ValuesSources(@Nullable String key, List<Note> notes) {
        this.key = key;
        this.notes = notes;
    }

    /** False if the document has none of GPU Operator's values. */
    boolean addFile(JsonNode document) {
        var top = new Place("", document);
        var search = new ValuesSearch(top);
        // A key such as HelmRelease/gpus chooses among objects, and says nothing about a file.
        var found = document.isObject() && document.isEmpty()
                ? Optional.of(top)
                : search.find(key != null && key.contains("/") ? null : key);
        found.ifPresent(place -> {
            files.add(place.values());
            noteOtherSettings(search, place);
        });
        return found.isPresent();
    }

    /** False if the object holds no values for any chart. */
    boolean addReleases(JsonNode object) {
        if (releases.isEmpty()) {
            filesBeforeReleases = files.size();
        }
        return releases.addAll(ChartRelease.allIn(object));
    }

    /** Empty if none of the sources is GPU Operator's. */
    Optional<JsonNode> values() {
        var layers = new ArrayList<>(files);
        var all = patched();
        var candidates = all.values().stream()
                .filter(release -> all.values().stream()
                        .flatMap(other -> other.references().stream())
                        .noneMatch(reference -> reference.source().equals(release.name())))
                .map(release -> candidate(release, all))
                .toList();
        var chosen = choose(candidates);
        for (var candidate : candidates) {
            var release = candidate.release();
            if (chosen.filter(candidate::equals).isEmpty()) {
                notes.add(Note.dropped(
                        release.name(), "It is taken for another chart's values. If it is not, name it with --key."));
                continue;
            }
            var place = candidate.search().find(key).orElse(candidate.top());
            noteOtherSettings(candidate.search(), place);
            boolean ownChart = release.ownChart() || !place.equals(candidate.top());
            noteUnseenValues(release, ownChart, all);
            // The files then stand for what the release refers to, and its own values win over those.
            boolean last = ownChart || !release.references().isEmpty();
            layers.add(last ? layers.size() : filesBeforeReleases, place.values());
        }
        return layers.stream().reduce(HelmValues::merge);
    }

    /** By name. An object that names no chart is merged onto the one of its name that does. */
    private Map<String, ChartRelease> patched() {
        var byName = new LinkedHashMap<String, ChartRelease>();
        releases.stream()
                .distinct()
                .sorted(Comparator.comparing(release -> release.chart().isEmpty()))
                .forEach(release -> byName.merge(release.name(), release, (base, patch) -> {
                    if (!patch.chart().isEmpty()) {
                        throw new BadInputException(patch.object()
                                + " is given twice, differently; give only the one that the cluster uses");
                    }
                    return base.with(patch);
                }));
        return byName;
    }

    private static Candidate candidate(ChartRelease release, Map<String, ChartRelease> all) {
        var referred = release.references().stream()
                .map(reference -> Optional.ofNullable(all.get(reference.source())))
                .flatMap(Optional::stream)
                .toList();
        var values = HelmValues.merge(
                referred.stream().map(ChartRelease::values).reduce(HelmValues.none(), HelmValues::merge), release.values());
        for (var parameter : release.parameters()) {
            values = HelmValues.set(values, parameter.getKey(), parameter.getValue());
        }
        var top = new Place("." + release.name(), values);
        return new Candidate(release, top, new ValuesSearch(top));
    }

    /** The strongest sign that any candidate shows decides, and only one may show it. */
    private Optional<Candidate> choose(List<Candidate> candidates) {
        var allowed = candidates.stream()
                .filter(candidate -> key == null || candidate.search().find(key).isPresent())
                .toList();
        List<Predicate<Candidate>> signs = List.of(
                Candidate::hasNamedChart, Candidate::hasNamedObject, Candidate::hasSettings, candidate -> key != null);
        var likeliest = signs.stream()
                .map(sign -> allowed.stream().filter(sign).toList())
                .filter(showing -> !showing.isEmpty())
                .findFirst()
                .orElse(List.of());
        if (likeliest.size() > 1) {
            throw ValuesSearch.ambiguity(likeliest.stream().map(Candidate::top).toList());
        }
        if (likeliest.isEmpty() && key != null && files.isEmpty() && !candidates.isEmpty()) {
            throw new BadInputException("--key " + key + " matches nothing; there are values at "
                    + candidates.stream().map(other -> other.top().name()).collect(Collectors.joining(", ")));
        }
        return likeliest.stream().findFirst();
    }

    private void noteOtherSettings(ValuesSearch search, Place read) {
        search.withSettings().stream()
                .filter(other -> key == null && !other.equals(read))
                .forEach(other -> notes.add(Note.check(
                        other.name(),
                        "It is taken for another chart's values, and " + read.name()
                                + " for GPU Operator's. If that is wrong, name the right one with --key.")));
    }

    private void noteUnseenValues(ChartRelease release, boolean ownChart, Map<String, ChartRelease> all) {
        if (ownChart && files.isEmpty()) {
            notes.add(
                    Note.check(
                            release.object(),
                            "Its chart may set further values. Give that chart's values.yaml too, or import the ClusterPolicy."));
        }
        for (var reference : release.references()) {
            if (all.containsKey(reference.source())) {
                continue;
            }
            var setting = release.object() + "." + reference.field();
            if (reference.isValuesFile() && !files.isEmpty()) {
                notes.add(Note.check(
                        setting, "The values files that you gave are taken to include " + reference.source() + "."));
            } else {
                notes.add(Note.lost(
                        setting,
                        "The values from " + reference.source() + " were not read. "
                                + (reference.isValuesFile() ? "Give them too, or import" : "Import")
                                + " the ClusterPolicy, which has them."));
            }
        }
    }
}
