package dev.gpunode.lab.simulator.host;

import java.util.Optional;

/** The framebuffer console. It starts on the firmware's framebuffer, which the first driver of its GPU removes. */
final class Console {
    private final Optional<String> gpu;
    private boolean firmware;
    private boolean bound = true;

    Console(Optional<String> gpu) {
        this.gpu = gpu;
        this.firmware = gpu.isPresent();
    }

    boolean isOn(Device device) {
        return gpu.equals(Optional.of(device.address()));
    }

    void takenByDriver(Device device) {
        firmware &= !isOn(device);
    }

    boolean onFirmwareFramebuffer() {
        return firmware;
    }

    /** The GPU whose own driver provides the framebuffer. */
    Optional<Device> drmDevice(PciBus bus) {
        return gpu.flatMap(bus::device).filter(bus::hasDrm);
    }

    boolean bound() {
        return bound;
    }

    void bind(boolean wanted) {
        bound = wanted;
    }
}
