package dev.gpunode.core.plan.step;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.host.Allocation;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.Vgpus;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * What one or more steps take away from the users of a host's GPUs.
 *
 * @param functions the worst impact on each PCI function that is affected
 * @param vgpus the vGPUs that are removed, or that lose their GPU or its driver
 * @param withdrawn the devices of pods that the device plugin will no longer count. Such a pod is evicted under a grant, and can use its GPU until then
 * @param removesDriver whether a running NVIDIA driver is stopped, or the modules of a dead one are unloaded
 */
public record GpuDisruption(
        Map<PciAddress, Impact> functions,
        List<Vgpus.Instance> vgpus,
        List<Allocation> withdrawn,
        boolean removesDriver) {
    public static final GpuDisruption NONE = new GpuDisruption(Map.of(), List.of(), List.of(), false);
    public static final GpuDisruption DRIVER_REMOVAL = new GpuDisruption(Map.of(), List.of(), List.of(), true);

    /** What happens to one function. Each level includes the levels before it. */
    public enum Impact {
        /** Its pods are evicted under a grant as a precaution. A pod that stays can still use it. */
        DRAINED,
        /** It stops working for its pods, so the step waits until they are gone. */
        INTERRUPTED,
        /** Its MIG mode or virtual functions change. Only NVIDIA's own daemons may have it open. */
        RECONFIGURED,
        /** Its MIG instances are destroyed. The step also waits for pods whose devices are unknown. */
        INSTANCES_DESTROYED,
        /** It changes or loses its driver. No process may have it open. */
        UNBOUND
    }

    public static GpuDisruption of(Impact impact, PciAddress function) {
        return new GpuDisruption(Map.of(function, impact), List.of(), List.of(), false);
    }

    public static GpuDisruption of(Impact impact, List<PciFunction> functions) {
        return functions.stream()
                .map(function -> of(impact, function.address()))
                .reduce(NONE, GpuDisruption::and);
    }

    public static GpuDisruption ofVgpus(List<Vgpus.Instance> vgpus) {
        return new GpuDisruption(Map.of(), vgpus, List.of(), false);
    }

    public static GpuDisruption ofWithdrawn(List<Allocation> devices) {
        return new GpuDisruption(Map.of(), List.of(), devices, false);
    }

    /** Returns the union of the two disruptions. */
    public GpuDisruption and(GpuDisruption other) {
        if (other.equals(NONE)) {
            return this;
        }
        var worst = new HashMap<>(functions);
        other.functions.forEach(
                (address, impact) -> worst.merge(address, impact, (a, b) -> a.compareTo(b) > 0 ? a : b));
        var allVgpus = Stream.concat(vgpus.stream(), other.vgpus.stream()).distinct();
        var devices =
                Stream.concat(withdrawn.stream(), other.withdrawn.stream()).distinct();
        return new GpuDisruption(worst, allVgpus.toList(), devices.toList(), removesDriver || other.removesDriver);
    }

    /** Whether the impact on the function is at least the given one. */
    public boolean reaches(PciFunction function, Impact minimum) {
        var impact = functions.get(function.address());
        return impact != null && impact.compareTo(minimum) >= 0;
    }
}
