package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.host.Gpu;
import dev.gpunode.lab.simulator.host.Privileged;
import dev.gpunode.lab.simulator.kubelet.Container.InitResult;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The validator's check: what a container that asks NVIDIA's runtime for all GPUs finds in itself. */
final class Validator {
    private final Privileged host;
    private @Nullable InitResult last;

    Validator(Privileged host) {
        this.host = host;
    }

    Optional<InitResult> last() {
        return Optional.ofNullable(last);
    }

    /** The pod's main container, which starts only if the check passes. */
    OperandProgram run() {
        var gpus = host.gpus().stream()
                .filter(gpu -> !gpu.onVfio())
                .map(Gpu::address)
                .map(address -> "0000" + address.toUpperCase(Locale.ROOT))
                .collect(Collectors.joining("\n"));
        var problem = problem(gpus);
        var boot = host.read("/proc/sys/kernel/random/boot_id").orElseThrow().strip();
        last = new InitResult(
                "validate", problem.isPresent() ? 1 : 0, "boot " + boot + "\n" + problem.orElse(gpus) + "\n");
        if (problem.isPresent()) {
            throw new OperandProgram.Crash(problem.get());
        }
        return new OperandProgram() {
            @Override
            public boolean advance() {
                return true;
            }

            @Override
            public void exit() {}
        };
    }

    private Optional<String> problem(String gpus) {
        if (host.exists(Toolkit.FAULTY)) {
            return Optional.of("Failed to initialize NVML: Unknown Error");
        }
        if (gpus.isEmpty()) {
            return Optional.of("No devices were found");
        }
        return host.exists("/dev/nvidia-uvm") ? Optional.empty() : Optional.of("/dev/nvidia-uvm cannot be opened");
    }
}
