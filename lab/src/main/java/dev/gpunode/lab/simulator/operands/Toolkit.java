package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.host.HostProcess;
import dev.gpunode.lab.simulator.host.Privileged;
import dev.gpunode.lab.simulator.host.SimulatedHost;
import io.fabric8.kubernetes.api.model.Pod;

/** The toolkit's installer. It adds a handler to the runtime's configuration, and takes it out on SIGTERM. */
final class Toolkit implements OperandProgram {
    /** While this file exists, the runtime starts containers that cannot use their GPUs. */
    static final String FAULTY = "/run/nvidia/toolkit/faulty";

    private final SimulatedHost machine;
    private final Privileged host;
    private final String pidFile;
    private final String dropIn;
    private final int pid;

    Toolkit(SimulatedHost machine, OperandSpec spec) {
        this.machine = machine;
        host = machine.privileged();
        if (!host.isLoaded("nvidia")) {
            throw new Crash("Failed to initialize NVML: Driver Not Loaded");
        }
        pidFile = spec.fileNamedBy("TOOLKIT_PID_FILE");
        dropIn = spec.fileNamedBy("RUNTIME_DROP_IN_CONFIG");
        var config = spec.fileNamedBy("RUNTIME_CONFIG");
        var runtime = spec.fileNamedBy("ROOT") + "/toolkit/nvidia-container-runtime";
        // SignalContainerd in nvidia-container-toolkit finds the process to restart through this socket.
        var socket = spec.env("RUNTIME_SOCKET").flatMap(spec::onHost);
        if (socket.isPresent() && !socket.get().equals(host.os().containerdSocket())) {
            throw new Crash("unable to dial: dial unix " + socket.get() + ": connect: no such file or directory");
        }
        pid = machine.startProcess(HostProcess.inPod(spec.uid(), "nvidia-toolkit"));
        host.write(pidFile, pid + "\n");
        host.write(runtime, "");
        if (spec.tag().contains("faulty")) {
            host.write(FAULTY, "");
        }
        if (!spec.env("CRIO_CONFIG_MODE").orElse("config").equals("hook")) {
            host.write(dropIn, host.os().nvidiaHandler(runtime));
        }
        if (!host.os().isCrio()) {
            var handlers = new RuntimeHandlers(host);
            var imported = spec.env("RUNTIME_DROP_IN_CONFIG_HOST_PATH").orElse(dropIn);
            handlers.addImport(config, imported.substring(0, imported.lastIndexOf('/')) + "/*.toml");
            handlers.restart();
        }
    }

    @Override
    public boolean advance() {
        return true;
    }

    @Override
    public void shutDown(Pod pod) {
        host.delete(dropIn);
        host.delete(pidFile);
        host.delete(FAULTY);
    }

    @Override
    public void exit() {
        machine.endProcess(pid);
    }
}
