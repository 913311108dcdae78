package dev.gpunode.core.plan;

import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.operand.SharingConfig;
import java.util.Map;
import java.util.TreeMap;

/** Counts what the device plugin should advertise on a host. */
record ContainerDevices(Host host, ResolvedTarget target) {
    /** Returns the number of GPUs and MIG instances, by the resource that they are when they are not shared. */
    Map<String, Long> physical() {
        var counts = new TreeMap<String, Long>();
        for (var gpu : host.gpusFor(Workload.CONTAINER, target.cards())) {
            if (host.migOf(gpu) instanceof Mig.Capable mig && mig.enabled()) {
                var profiles = mig.instances().stream().flatMap(instance -> instance.computeInstances().stream());
                profiles.forEach(profile -> counts.merge(SharingConfig.resourceOf(profile, target), 1L, Long::sum));
            } else {
                counts.merge(SharingConfig.GPU, 1L, Long::sum);
            }
        }
        return counts;
    }

    /** Returns the devices times their replicas, by the name that is advertised. */
    Map<String, Long> shared(SharingConfig sharing) {
        var counts = new TreeMap<String, Long>();
        physical().forEach((name, count) -> counts.put(sharing.advertisedName(name), count * sharing.replicasOf(name)));
        return counts;
    }
}
