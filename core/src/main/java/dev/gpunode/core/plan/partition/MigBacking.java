package dev.gpunode.core.plan.partition;

import dev.gpunode.core.nvidia.MigProfile;
import dev.gpunode.core.nvidia.VgpuType;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** Finds the MIG instances that vGPUs need, from the types and profiles that their GPU reports. */
public record MigBacking(List<VgpuType> types, List<MigProfile> profiles) {
    /** Only vGPUs of one size share an instance. Within one profile, the size decides how many do. */
    private record Group(String profile, int perInstance) {}

    public boolean isNeededBy(String type) {
        return VgpuType.isNamedAsMigBacked(type)
                || VgpuType.find(types, type).map(VgpuType::backing).isPresent();
    }

    /** Returns empty until the GPU has reported the profile of each type. */
    public Optional<Map<String, Integer>> instancesFor(Map<String, Integer> vgpus) {
        var groups = new HashMap<Group, Integer>();
        for (var entry : vgpus.entrySet()) {
            var group = groupOf(entry.getKey());
            if (group == null) {
                return Optional.empty();
            }
            groups.merge(group, entry.getValue(), Integer::sum);
        }
        var instances = new TreeMap<String, Integer>();
        groups.forEach((group, count) ->
                instances.merge(group.profile, (count + group.perInstance - 1) / group.perInstance, Integer::sum));
        return Optional.of(instances);
    }

    /** Whether a vGPU of that type may be on an instance of that profile. */
    public boolean mayBeOn(String type, String profile) {
        var group = groupOf(type);
        return group == null || MigProfile.plain(group.profile).equals(MigProfile.plain(profile));
    }

    /** Whether vGPUs of the first type can be spread over instances that the second type needs for itself. */
    public boolean mayCrowdOut(String type, String otherType) {
        var group = groupOf(type);
        var other = groupOf(otherType);
        return group != null
                && other != null
                && group.perInstance > 1
                && other.profile.equals(group.profile)
                && !other.equals(group);
    }

    private @Nullable Group groupOf(String name) {
        var type = VgpuType.find(types, name).orElse(null);
        var backing = type == null ? null : type.backing();
        for (var profile : profiles) {
            if (type != null && backing != null && profile.id() == backing.profileId()) {
                return new Group(type.profileFor(name, profile), backing.perInstance());
            }
        }
        return null;
    }
}
