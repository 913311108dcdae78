package dev.gpunode.lab.simulator.host;

import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Collectors;

/**
 * A GPU that is not in MIG mode, or a MIG device, as NVML describes it.
 *
 * @param minor the number of the GPU's device node
 */
public record NvmlDevice(Allocatable device, Gpu gpu, int minor, Optional<Instance> instance) {
    /** {@code start} is the first memory slice. */
    public record Instance(String profile, int profileId, int start, int gigabytes) {}

    /** In the order of the GPUs' addresses. */
    static List<NvmlDevice> all(Kernel kernel) {
        var allocatables = kernel.allocatables().stream()
                .collect(Collectors.toMap(Allocatable::id, each -> each, (first, second) -> first));
        var all = new ArrayList<NvmlDevice>();
        for (var gpu : kernel.processes.gpus()) {
            var device = kernel.bus.device(gpu.address()).orElseThrow();
            if (!gpu.onVfio() && !device.migOn) {
                all.add(new NvmlDevice(
                        Objects.requireNonNull(allocatables.get(gpu.uuid())), gpu, device.minor, Optional.empty()));
            }
            for (var part : device.computeInstances()) {
                var instance =
                        new Instance(part.profile.name(), part.profile.id(), part.start, part.profile.gigabytes());
                all.add(new NvmlDevice(
                        Objects.requireNonNull(allocatables.get(part.uuid(device))),
                        gpu,
                        device.minor,
                        Optional.of(instance)));
            }
        }
        return all;
    }
}
