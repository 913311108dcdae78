package dev.gpunode.lab.simulator.host;

import dev.gpunode.core.input.BadInputException;
import java.util.Arrays;
import java.util.Locale;

/** The hosts that {@code gpunode-lab up} can start. Each has GPUs at 0000:41:00.0 and 0000:81:00.0. */
public enum Preset {
    /** The GPUs have no driver. */
    CLEAN,
    /** NVIDIA's driver, persistence daemon and container toolkit are installed on the host. */
    HOST_DRIVER,
    /** Two L40s with no driver, whose vGPUs are mediated devices. */
    MDEV,
    /** The same on vendor-specific VFIO. */
    VENDOR_VFIO,
    /** As {@link #HOST_DRIVER}, with two H100s. */
    MIG,
    /** As {@link #CLEAN}, with a ConnectX network card for GPUDirect RDMA. */
    RDMA;

    public static Preset named(String name) {
        return Arrays.stream(values())
                .filter(preset -> preset.label().equals(name))
                .findFirst()
                .orElseThrow(() -> new BadInputException("There is no preset '%s'. Use one of: %s"
                        .formatted(
                                name,
                                String.join(
                                        ", ",
                                        Arrays.stream(values())
                                                .map(Preset::label)
                                                .toList()))));
    }

    /** The name on the command line. */
    public String label() {
        return name().toLowerCase(Locale.ROOT).replace('_', '-');
    }

    public Hardware hardware() {
        var server = Hardware.withoutCards().withCard("0000:41:00.0", 14).withCard("0000:81:00.0", 28);
        return switch (this) {
            case CLEAN -> server;
            case RDMA -> server.withConnectX();
            case HOST_DRIVER -> server.withGpuDriver(Hardware.GpuDriver.NVIDIA);
            case MDEV -> server.withModel(CardModel.L40);
            case VENDOR_VFIO -> server.withModel(CardModel.L40).with(Hardware.Trait.VENDOR_VFIO);
            case MIG -> server.withModel(CardModel.H100).withGpuDriver(Hardware.GpuDriver.NVIDIA);
        };
    }
}
