package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.host.Gpu;
import dev.gpunode.lab.simulator.host.HostProcess;
import dev.gpunode.lab.simulator.host.Privileged;
import dev.gpunode.lab.simulator.host.SimulatedHost;
import java.util.stream.Stream;

/** A program that holds every GPU that {@code nvidia} had when it started. It cannot start without the driver. */
final class NvmlClient implements OperandProgram {
    private final SimulatedHost machine;
    private final int pid;

    NvmlClient(SimulatedHost machine, OperandSpec spec, String command) {
        this.machine = machine;
        pid = machine.startProcess(process(machine.privileged(), spec, command));
    }

    static HostProcess process(Privileged host, OperandSpec spec, String command) {
        var gpus = host.gpus().stream().filter(gpu -> !gpu.onVfio()).map(Gpu::node);
        return HostProcess.inPod(
                spec.uid(),
                command,
                Stream.concat(Stream.of("/dev/nvidiactl"), gpus).toArray(String[]::new));
    }

    @Override
    public boolean advance() {
        if (!machine.privileged().isRunning(pid)) {
            throw new Crash("Killed");
        }
        machine.privileged().closeLostGpus(pid);
        return true;
    }

    @Override
    public void exit() {
        machine.endProcess(pid);
    }
}
