package dev.gpunode.lab.simulator.host;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.UUID;

/**
 * A working GPU on {@code nvidia} or on a VFIO driver.
 *
 * @param node the device node through which a workload uses it
 */
public record Gpu(String address, int deviceId, String node, boolean onVfio) {
    public String uuid() {
        return uuidAt(address);
    }

    public GpuProduct product() {
        return GpuProduct.of(deviceId);
    }

    public static String uuidAt(String address) {
        return "GPU-" + UUID.nameUUIDFromBytes(address.getBytes(UTF_8));
    }
}
