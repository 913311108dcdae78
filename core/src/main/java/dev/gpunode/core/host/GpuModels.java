package dev.gpunode.core.host;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.node.GpuInfo;
import java.util.List;
import java.util.Optional;

/** The names of GPU models. They depend only on the device ID, so a GPU has its name on any driver. */
@FunctionalInterface
public interface GpuModels {
    GpuModels NONE = id -> Optional.empty();

    Optional<String> nameOf(DeviceId id);

    /** Returns the GPUs with the names of their models. */
    default List<GpuInfo> name(List<GpuInfo> gpus) {
        return gpus.stream()
                .map(gpu -> nameOf(gpu.deviceId()).map(gpu::withModel).orElse(gpu))
                .toList();
    }
}
