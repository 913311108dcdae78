package dev.gpunode.core.host;

import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.core.nvidia.MigInstance;
import dev.gpunode.core.nvidia.MigProfile;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** What a GPU's driver says about MIG. */
public sealed interface Mig {
    /** There is no driver to ask, or no program may be run. */
    record Unasked() implements Mig {}

    /** With {@code hung}, nvidia-smi gave no answer at all, about this GPU or one that was asked before it. */
    record Unreadable(String problem, boolean hung) implements Mig {
        public Unreadable(String problem) {
            this(problem, false);
        }
    }

    record Incapable() implements Mig {}

    /**
     * A capable GPU.
     *
     * @param pending the mode after the next reset
     * @param profiles none while MIG is off
     * @param devices the UUIDs by which the kubelet knows the instances
     */
    record Capable(
            boolean enabled,
            boolean pending,
            List<MigProfile> profiles,
            List<MigInstance> instances,
            Set<String> devices)
            implements Mig {
        /** Under vGPUs, the compute instances are each guest's to change. */
        public Capable asWhole() {
            var whole = instances.stream()
                    .map(instance -> new MigInstance(
                            instance.id(), instance.profile(), instance.start(), List.of(instance.profile())))
                    .toList();
            return new Capable(enabled, pending, profiles, whole, devices);
        }

        public Map<String, Integer> counts() {
            return instances.stream()
                    .collect(Collectors.toMap(MigInstance::profile, instance -> 1, Integer::sum, TreeMap::new));
        }
    }

    /** The GPU's own list where it gives one, else what is known of its model. */
    default List<MigProfile> profilesOf(PciFunction gpu) {
        if (this instanceof Capable capable && capable.enabled()) {
            return capable.profiles();
        }
        return this instanceof Incapable ? List.of() : MigProfile.knownFor(gpu.id());
    }

    default GpuInfo.@Nullable Mig info(PciFunction gpu) {
        var offered = MigProfile.offered(profilesOf(gpu));
        if (this instanceof Capable capable) {
            return new GpuInfo.Mig(capable.enabled(), offered, capable.counts());
        }
        return offered.isEmpty() ? null : new GpuInfo.Mig(null, offered, Map.of());
    }
}
