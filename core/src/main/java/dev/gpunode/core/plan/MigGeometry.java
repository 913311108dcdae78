package dev.gpunode.core.plan;

import dev.gpunode.core.nvidia.MigInstance;
import dev.gpunode.core.nvidia.MigProfile;
import dev.gpunode.core.nvidia.MigProfile.Engines;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** Places MIG instances. Left to itself the driver takes the first gap, and a mixed set then may not fit. */
final class MigGeometry {
    private MigGeometry() {}

    record Place(MigProfile profile, int start) {
        boolean isTakenBy(MigInstance instance) {
            return instance.isWhole() && instance.profile().equals(profile.name()) && instance.start() == start;
        }

        private int slices() {
            return ((1 << profile.size()) - 1) << start;
        }
    }

    /** Of the ways in which the instances fit, one that keeps the most of those that exist. */
    static Optional<List<Place>> fit(
            Map<String, Integer> wanted, List<MigProfile> profiles, List<MigInstance> existing) {
        var toPlace = new ArrayList<MigProfile>();
        for (var entry : wanted.entrySet()) {
            var profile = profiles.stream()
                    .filter(offered -> offered.name().equals(entry.getKey()) && offered.most() >= entry.getValue())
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
        var ways = ways(toPlace, List.of(), 0);
        return ways.isEmpty()
                ? Optional.empty()
                : Optional.of(Collections.min(
                        ways,
                        Comparator.comparing(way -> way.stream()
                                .filter(place -> existing.stream().noneMatch(place::isTakenBy))
                                .toList()
                                .size())));
    }

    /** The profile that takes the whole GPU has all of its media engines. */
    static boolean enginesSuffice(Map<String, Integer> wanted, List<MigProfile> profiles) {
        var needed = profiles.stream()
                .flatMap(profile ->
                        Collections.nCopies(
                                Math.min(profile.most(), wanted.getOrDefault(profile.name(), 0)), profile.engines())
                                .stream())
                .reduce(Engines.NONE, Engines::plus);
        var present = profiles.stream().map(MigProfile::engines).reduce(Engines.NONE, Engines::max);
        return present.max(needed).equals(present);
    }

    private static List<List<Place>> ways(List<MigProfile> toPlace, List<Place> placed, int taken) {
        if (placed.size() == toPlace.size()) {
            return List.of(placed);
        }
        var profile = toPlace.get(placed.size());
        var ways = new ArrayList<List<Place>>();
        for (int start : profile.starts()) {
            var place = new Place(profile, start);
            if ((place.slices() & taken) == 0
                    && placed.stream().noneMatch(earlier -> earlier.start > start && earlier.profile.equals(profile))) {
                ways.addAll(ways(
                        toPlace,
                        Stream.concat(placed.stream(), Stream.of(place)).toList(),
                        taken | place.slices()));
            }
        }
        return ways;
    }
}
