package dev.gpunode.core.plan.partition;

import dev.gpunode.core.nvidia.MigInstance;
import dev.gpunode.core.nvidia.MigProfile;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** Chooses the position of each MIG instance. By default the driver takes the first gap, and then a mixed set may not fit. */
public final class MigGeometry {
    private MigGeometry() {}

    public record Place(MigProfile profile, int start) {
        boolean isTakenBy(MigInstance instance) {
            return instance.isWhole() && instance.profile().equals(profile.name()) && instance.start() == start;
        }

        /** One bit for each memory slice. */
        private int slices() {
            return ((1 << profile.size()) - 1) << start;
        }
    }

    /** Returns the layout that keeps the most existing instances, or empty if the wanted instances do not fit. */
    public static Optional<List<Place>> fit(
            Map<String, Integer> wanted, List<MigProfile> profiles, List<MigInstance> existing) {
        var toPlace = new ArrayList<MigProfile>();
        for (var entry : wanted.entrySet()) {
            var profile = profiles.stream()
                    .filter(it -> it.name().equals(entry.getKey()) && it.most() >= entry.getValue())
                    .findFirst();
            if (profile.isEmpty()) {
                return Optional.empty();
            }
            toPlace.addAll(Collections.nCopies(entry.getValue(), profile.get()));
        }
        if (!enginesSuffice(wanted, profiles)) {
            return Optional.empty();
        }
        toPlace.sort(Comparator.comparing(profile -> -profile.size()));
        Predicate<Place> isNew = place -> existing.stream().noneMatch(place::isTakenBy);
        return layouts(toPlace, List.of(), 0).stream()
                .min(Comparator.comparing(
                        layout -> layout.stream().filter(isNew).count()));
    }

    /** The profile that takes the whole GPU has all of its media engines. */
    public static boolean enginesSuffice(Map<String, Integer> wanted, List<MigProfile> profiles) {
        var needed = MigProfile.Engines.NONE;
        var present = MigProfile.Engines.NONE;
        for (var profile : profiles) {
            needed = needed.plus(Math.min(profile.most(), wanted.getOrDefault(profile.name(), 0)), profile.engines());
            present = present.max(profile.engines());
        }
        return present.max(needed).equals(present);
    }

    private static List<List<Place>> layouts(List<MigProfile> toPlace, List<Place> placed, int taken) {
        if (placed.size() == toPlace.size()) {
            return List.of(placed);
        }
        var profile = toPlace.get(placed.size());
        var layouts = new ArrayList<List<Place>>();
        for (int start : profile.starts()) {
            var place = new Place(profile, start);
            // Instances of one profile are interchangeable, so only their ascending order is tried.
            boolean ascending = placed.stream().noneMatch(it -> it.start > start && it.profile.equals(profile));
            if (ascending && (place.slices() & taken) == 0) {
                var longer = Stream.concat(placed.stream(), Stream.of(place)).toList();
                layouts.addAll(layouts(toPlace, longer, taken | place.slices()));
            }
        }
        return layouts;
    }
}
