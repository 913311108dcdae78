package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.host.ContainerHost;
import dev.gpunode.lab.simulator.kubelet.Program;
import java.util.List;

/** The toolkit's installer. It adds a handler to the container runtime's configuration, and removes it on SIGTERM. */
final class Toolkit implements Program {
    /** While this file exists, the runtime starts containers that cannot use their GPUs. */
    static final String FAULTY = "run/nvidia/toolkit/faulty";

    private final ContainerHost host;
    private final OperandSpec spec;
    private final String pidFile;
    private final String dropIn;
    private int pid;

    Toolkit(ContainerHost host, OperandSpec spec, String podUid, int preferredPid) {
        this.host = host;
        this.spec = spec;
        if (!host.isLoaded("nvidia")) {
            throw new Crash("Failed to initialize NVML: Driver Not Loaded");
        }
        pidFile = spec.fileNamedBy("TOOLKIT_PID_FILE");
        dropIn = spec.fileNamedBy("RUNTIME_DROP_IN_CONFIG");
        var config = spec.fileNamedBy("RUNTIME_CONFIG");
        var binary = spec.fileNamedBy("ROOT") + "/toolkit/nvidia-container-runtime";
        var runtime = host.containerRuntime();
        if (runtime.isPresent()) {
            requireSocket();
            pid = host.start(preferredPid, podUid, "nvidia-toolkit", List.of());
            host.write(pidFile, pid + "\n");
            host.write(binary, "");
        }
        if (Images.isFaulty(spec.tag())) {
            host.write(FAULTY, "");
        }
        if (!spec.env("CRIO_CONFIG_MODE").orElse("config").equals("hook")) {
            host.write(dropIn, host.os().nvidiaHandler(binary));
        }
        if (runtime.isPresent() && !host.os().isCrio()) {
            var imported = spec.env("RUNTIME_DROP_IN_CONFIG_HOST_PATH").orElse(dropIn);
            runtime.get().addImport(config, imported.substring(0, imported.lastIndexOf('/')) + "/*.toml");
            runtime.get().restart();
        }
    }

    @Override
    public boolean advance() {
        return true;
    }

    @Override
    public void shutDown() {
        host.delete(dropIn);
        host.delete(pidFile);
        host.delete(FAULTY);
    }

    @Override
    public void exit() {
        host.end(pid);
    }

    /** SignalContainerd in nvidia-container-toolkit finds the process to restart through this socket. */
    private void requireSocket() {
        var socket = spec.env("RUNTIME_SOCKET").flatMap(spec::onHost);
        if (socket.isPresent() && !socket.get().equals(host.os().containerdSocket())) {
            throw new Crash("unable to dial: dial unix " + socket.get() + ": connect: no such file or directory");
        }
    }
}
