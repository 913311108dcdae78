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

/** What the driver of a GPU says about MIG. */
public sealed interface Mig {
    /** There is no driver to ask, or no program may be run. */
    record Unasked() implements Mig {}

    /**
     * nvidia-smi failed.
     *
     * @param hung whether it gave no answer at all, about this GPU or about one that was asked before it
     */
    record Unreadable(String problem, boolean hung) implements Mig {}

    record Incapable() implements Mig {}

    /**
     * The GPU supports MIG.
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
        /** Treats each instance as undivided. Under vGPUs, the compute instances belong to the guests. */
        public Capable asWhole() {
            var whole = instances.stream()
                    .map(it -> new MigInstance(it.id(), it.profile(), it.start(), List.of(it.profile())));
            return new Capable(enabled, pending, profiles, whole.toList(), devices);
        }

        public Map<String, Integer> counts() {
            return instances.stream()
                    .collect(Collectors.toMap(MigInstance::profile, it -> 1, Integer::sum, TreeMap::new));
        }
    }

    default boolean inMigMode() {
        return this instanceof Capable capable && capable.enabled();
    }

    /** How many devices the device plugin advertises for the GPU. In MIG mode, it advertises only the compute instances. */
    default int containerDevices() {
        var instances = this instanceof Capable capable ? capable.instances() : List.<MigInstance>of();
        var counts = instances.stream().mapToInt(it -> it.computeInstances().size());
        return inMigMode() ? counts.sum() : 1;
    }

    /** Returns the profiles that the GPU lists, or else those that are known for its model. */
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
