package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.host.ContainerHost;
import java.util.Locale;
import java.util.stream.Collectors;

/** The result of the validator's check: what a container finds when it asks NVIDIA's runtime for all GPUs. */
public record Validation(int exitCode, String output) {
    static Validation run(ContainerHost host) {
        // nvidia-smi prints a PCI domain of eight digits, in upper case.
        var gpus = host.gpus().stream()
                .filter(gpu -> !gpu.onVfio())
                .map(gpu -> "0000" + gpu.address().toUpperCase(Locale.ROOT))
                .collect(Collectors.joining("\n"));
        if (host.exists(Toolkit.FAULTY)) {
            return of(host, 1, "Failed to initialize NVML: Unknown Error");
        }
        if (gpus.isEmpty() || host.runsDriver(Images.UNUSABLE_DRIVER)) {
            return of(host, 1, "No devices were found");
        }
        return host.hasUvmDevice() ? of(host, 0, gpus) : of(host, 1, "/dev/nvidia-uvm cannot be opened");
    }

    private static Validation of(ContainerHost host, int exitCode, String text) {
        return new Validation(exitCode, "boot " + host.bootId() + "\n" + text + "\n");
    }
}
