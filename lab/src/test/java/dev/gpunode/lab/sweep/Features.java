package dev.gpunode.lab.sweep;

import dev.gpunode.lab.simulator.host.HostSummary;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * What a {@link Target} expects of a host besides its drivers and partitions.
 *
 * @param replicas 1 if the GPUs are not shared
 * @param repository the text of the ConfigMap that the policy names, or null
 */
record Features(int replicas, boolean mps, boolean renamed, String repository, boolean gpuDirect) {
    static final Features NONE = new Features(1, false, false, null, false);
    static final Features GPU_DIRECT = new Features(1, false, false, null, true);

    static final String CONFIG_MAP = "repositories";
    static final List<String> GPU_DIRECT_MODULES = List.of("gdrdrv", "nvidia_fs", "nvidia_peermem");

    private static final String KEY = "site.list";

    static Features timeSliced(int replicas) {
        return new Features(replicas, false, false, null, false);
    }

    static Features mps(int replicas) {
        return new Features(replicas, true, false, null, false);
    }

    static Features repository(String text) {
        return new Features(1, false, false, text, false);
    }

    Features withRename() {
        return new Features(replicas, mps, true, repository, gpuDirect);
    }

    String advertisedName(String resource) {
        return renamed ? resource + ".shared" : resource;
    }

    String sharingStrategy() {
        return mps ? "mps" : replicas > 1 ? "time-slicing" : "none";
    }

    Map<String, String> configMapData() {
        return Map.of(KEY, repository);
    }

    /** The files, the module parameters and the GPUDirect modules that the driver should have. */
    List<Object> driverState() {
        return List.of(
                repository == null ? Map.of() : Map.of("/etc/apt/sources.list.d/" + KEY, repository),
                repository == null ? Map.of() : Map.of("nvidia", Map.of("NVreg_EnableGpuFirmware", "0")),
                gpuDirect ? GPU_DIRECT_MODULES : List.of());
    }

    static List<Object> driverStateOf(HostSummary host) {
        var modules = GPU_DIRECT_MODULES.stream().filter(host.modules()::contains);
        return Stream.<Object>of(host.driverFiles(), host.moduleParameters(), modules.toList())
                .toList();
    }
}
