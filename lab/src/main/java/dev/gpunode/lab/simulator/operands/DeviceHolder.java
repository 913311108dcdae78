package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.host.ContainerHost;
import dev.gpunode.lab.simulator.host.Gpu;
import dev.gpunode.lab.simulator.kubelet.Program;
import java.util.List;
import java.util.stream.Stream;

/** A program that keeps device nodes open. It closes those of a GPU that is lost. */
public final class DeviceHolder implements Program {
    private final ContainerHost host;
    private final int pid;

    public DeviceHolder(ContainerHost host, int preferredPid, String podUid, String command, List<String> deviceNodes) {
        this.host = host;
        pid = host.start(preferredPid, podUid, command, deviceNodes);
    }

    /** Holds every GPU that is bound to {@code nvidia} at its start. It cannot start without the driver. */
    public static DeviceHolder nvmlClient(ContainerHost host, int preferredPid, String podUid, String command) {
        return new DeviceHolder(host, preferredPid, podUid, command, nvmlNodes(host));
    }

    static List<String> nvmlNodes(ContainerHost host) {
        var gpus = host.gpus().stream().filter(gpu -> !gpu.onVfio()).map(Gpu::node);
        return Stream.concat(Stream.of("/dev/nvidiactl"), gpus).toList();
    }

    int pid() {
        return pid;
    }

    @Override
    public boolean advance() {
        if (host.wasKilled(pid)) {
            throw new Crash("Killed");
        }
        host.closeLostGpus(pid);
        return true;
    }

    @Override
    public void exit() {
        host.end(pid);
    }
}
