package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.host.Allocatable;
import dev.gpunode.lab.simulator.host.ContainerHost;
import dev.gpunode.lab.simulator.kubelet.Program;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * The MPS control daemon. Source: cmd/mps-control-daemon in NVIDIA/k8s-device-plugin. A real one starts its server for the first client. This one
 * holds the GPUs from its start.
 */
final class MpsControlDaemon implements Program {
    private static final String PID_FILE = "/nvidia-cuda-mps-control.pid";
    private static final int MAX_REPLICAS = 48;

    private final ContainerHost host;
    private final String readyFile;
    private final List<String> pipes;
    private final DeviceHolder server;

    MpsControlDaemon(SimulatedOperand operand, int pid) {
        host = operand.host;
        var config = PluginConfig.of(operand);
        if (config.replicasOf(Allocatable.GPU) > MAX_REPLICAS) {
            throw new Crash("invalid MPS configuration: maximum allowed replicas exceeded");
        }
        readyFile = operand.spec.onHost("/mps/.ready").orElseThrow(() -> new Crash("failed to create .ready file"));
        boolean serves = config.usesMps() && config.replicasOf(Allocatable.GPU) > 1;
        pipes = operand.spec.onHost(pipeOf(config)).filter(pipe -> serves).stream()
                .toList();
        server = DeviceHolder.nvmlClient(host, pid, operand.podUid, "nvidia-cuda-mps-server");
        for (var pipe : pipes) {
            host.setExclusive(true);
            host.write(pipe + PID_FILE, server.pid() + "\n");
        }
        host.write(readyFile, "");
    }

    /** The process that answers in a pipe directory of the host. */
    static Optional<Integer> behind(ContainerHost host, String pipe) {
        return host.read(pipe + PID_FILE)
                .map(text -> Integer.valueOf(text.strip()))
                .filter(host::isRunning);
    }

    /** Whether a daemon answers under the usual root, whether it has renamed the resource or not. */
    static boolean runsOn(ContainerHost host) {
        return Stream.of("", ".shared")
                .anyMatch(suffix -> behind(host, "/run/nvidia/mps/" + Allocatable.GPU + suffix + "/pipe")
                        .isPresent());
    }

    /** The directory has the name under which the GPUs are advertised. The path is that in the container. */
    static String pipeOf(PluginConfig config) {
        return "/mps/" + config.advertisedName(Allocatable.GPU) + "/pipe";
    }

    @Override
    public boolean advance() {
        return server.advance();
    }

    /** Only a daemon that is stopped gracefully restores the compute mode. */
    @Override
    public void shutDown() {
        host.delete(readyFile);
        for (var pipe : pipes) {
            host.delete(pipe + PID_FILE);
            host.setExclusive(false);
        }
    }

    @Override
    public void exit() {
        server.exit();
    }
}
