package dev.gpunode.core.plan;

import dev.gpunode.core.nvidia.MigProfile;
import dev.gpunode.core.nvidia.VgpuType;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/** The MIG instances under a GPU's vGPUs, from what that GPU says of its types and profiles. */
record MigBacking(List<VgpuType> types, List<MigProfile> profiles) {
    /** Only vGPUs of one size share an instance, and within one profile the size decides how many do. */
    private record Group(String profile, int perInstance) {}

    boolean isNeededBy(String type) {
        return VgpuType.isNamedAsMigBacked(type)
                || VgpuType.find(types, type).map(VgpuType::backing).isPresent();
    }

    /** Empty until the GPU has named the profile of each type. */
    Optional<Map<String, Integer>> instancesFor(Map<String, Integer> vgpus) {
        var groups = new HashMap<Group, Integer>();
        for (var entry : vgpus.entrySet()) {
            var group = groupOf(entry.getKey());
            if (group.isEmpty()) {
                return Optional.empty();
            }
            groups.merge(group.get(), entry.getValue(), Integer::sum);
        }
        var instances = new TreeMap<String, Integer>();
        groups.forEach((group, count) ->
                instances.merge(group.profile, (count + group.perInstance - 1) / group.perInstance, Integer::sum));
        return Optional.of(instances);
    }

    /** Whether a vGPU of that type may lie on an instance of that profile. */
    boolean mayLieOn(String type, String profile) {
        return groupOf(type)
                .map(group -> MigProfile.plain(group.profile).equals(MigProfile.plain(profile)))
                .orElse(true);
    }

    /** Whether vGPUs of the first type can be spread over instances that the second would need for itself. */
    boolean mayCrowdOut(String type, String other) {
        return groupOf(type)
                .filter(group -> group.perInstance > 1)
                .flatMap(group -> groupOf(other).filter(its -> its.profile.equals(group.profile) && !its.equals(group)))
                .isPresent();
    }

    private Optional<Group> groupOf(String name) {
        return VgpuType.find(types, name)
                .flatMap(type -> Optional.ofNullable(type.backing())
                        .flatMap(backing -> profiles.stream()
                                .filter(profile -> profile.id() == backing.profileId())
                                .findFirst()
                                .map(profile -> new Group(type.profileFor(name, profile), backing.perInstance()))));
    }
}
