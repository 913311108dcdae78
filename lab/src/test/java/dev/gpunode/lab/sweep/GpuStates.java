package dev.gpunode.lab.sweep;

import dev.gpunode.lab.simulator.host.HostSummary;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Describes a host's GPUs in the notation of {@link Target}. */
final class GpuStates {
    private GpuStates() {}

    static List<String> of(HostSummary host) {
        return Fleet.GPUS.stream()
                .map(gpu -> Objects.requireNonNullElse(host.drivers().get(gpu), "none")
                        + (host.migMode().getOrDefault(gpu, false) ? "+mig" : "")
                        + Stream.of(host.mig(), host.vgpus())
                                .flatMap(parts -> parts.getOrDefault(gpu, List.of()).stream())
                                .map(part -> "+" + part)
                                .collect(Collectors.joining()))
                .toList();
    }

    /** Tells only which GPUs are on vfio-pci. A rollback does not wait for NVIDIA's driver or for its partitions. */
    static List<String> onMachineSide(SimNode node) {
        return Fleet.GPUS.stream()
                .map(address ->
                        node.host.gpus().stream().anyMatch(gpu -> gpu.address().equals(address) && gpu.onVfio())
                                ? "vfio-pci"
                                : "host")
                .toList();
    }

    static String machineSide(String gpu) {
        return gpu.equals("vfio-pci") ? gpu : "host";
    }
}
