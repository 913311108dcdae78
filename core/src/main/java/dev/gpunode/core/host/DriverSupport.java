package dev.gpunode.core.host;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What decides whether an NVIDIA driver can work on a host.
 *
 * @param moduleMissing the running kernel has a module index, and NVIDIA's module is not in it
 * @param libraryVersions those of the host driver's NVML library
 * @param signatureRule the setting that makes the kernel refuse unsigned modules, if one does
 * @param subscriptionFiles the OS's subscription files that exist
 */
public record DriverSupport(
        boolean moduleMissing,
        List<String> libraryVersions,
        @Nullable String signatureRule,
        List<String> subscriptionFiles,
        NetworkDriver networkDriver) {

    /** The state of the driver for ConnectX adapters, which GPUDirect RDMA needs. */
    public enum NetworkDriver {
        NO_ADAPTER,
        NOT_LOADED,
        /** mlx5_core is loaded, but no container of the Network Operator has reported its driver as ready. */
        LOADED,
        READY_IN_CONTAINER
    }
}
