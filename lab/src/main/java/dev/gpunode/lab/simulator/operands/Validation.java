package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.host.Allocatable;
import dev.gpunode.lab.simulator.host.ContainerHost;
import dev.gpunode.lab.simulator.host.Gpu;
import io.fabric8.kubernetes.api.model.Container;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The result of one of the validator's init containers: what it finds when it asks NVIDIA's runtime for all GPUs. */
public record Validation(String container, int exitCode, String output) {
    /** The init container that runs the admin's own workload. */
    public static final String WORKLOAD = "workload";

    /** A CUDA program. A GPU in the compute mode EXCLUSIVE_PROCESS that the MPS server holds accepts only the server's clients. */
    static Validation ofWorkload(SimulatedOperand operand, Container container) {
        var host = operand.host;
        if (Images.isBroken(Images.tagOf(container.getImage()))) {
            return new Validation(WORKLOAD, 1, "Result verification failed at element 0!\n");
        }
        if (run(host).exitCode != 0) {
            return new Validation(WORKLOAD, 1, "no CUDA-capable device is detected\n");
        }
        var pipe = Optional.ofNullable(operand.config.variablesOf(container).get("CUDA_MPS_PIPE_DIRECTORY"));
        var reached = pipe.flatMap(path -> operand.spec.onHost(container, path))
                .flatMap(path -> MpsControlDaemon.behind(host, path));
        if (host.hasExclusiveGpu() && MpsControlDaemon.runsOn(host) && reached.isEmpty()) {
            return new Validation(WORKLOAD, 1, "CUDA-capable device(s) is/are busy or unavailable\n");
        }
        return new Validation(WORKLOAD, 0, "");
    }

    /** A container that has only the devices of its claim. It gets nvidia-smi with them, and so needs no toolkit. */
    static Validation ofDevices(ContainerHost host, List<Allocatable> devices) {
        if (devices.isEmpty()) {
            return of(host, 127, "sh: nvidia-smi: not found");
        }
        return list(
                host,
                host.gpus().stream()
                        .filter(gpu -> devices.stream()
                                .anyMatch(device -> device.nodes().contains(gpu.node()))));
    }

    static Validation run(ContainerHost host) {
        return host.exists(Toolkit.FAULTY)
                ? of(host, 1, "Failed to initialize NVML: Unknown Error")
                : list(host, host.gpus().stream().filter(gpu -> !gpu.onVfio()));
    }

    private static Validation list(ContainerHost host, Stream<Gpu> visible) {
        // nvidia-smi prints a PCI domain of eight digits, in upper case.
        var gpus = visible.map(gpu -> "0000" + gpu.address().toUpperCase(Locale.ROOT))
                .collect(Collectors.joining("\n"));

        if (gpus.isEmpty() || host.driverVersion().orElse("").equals(Images.UNUSABLE_DRIVER)) {
            return of(host, 1, "No devices were found");
        }
        return host.hasUvmDevice() ? of(host, 0, gpus) : of(host, 1, "/dev/nvidia-uvm cannot be opened");
    }

    private static Validation of(ContainerHost host, int exitCode, String text) {
        return new Validation("validate", exitCode, "boot " + host.bootId() + "\n" + text + "\n");
    }
}
