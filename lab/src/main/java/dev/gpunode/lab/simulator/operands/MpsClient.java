package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.host.ContainerHost;
import dev.gpunode.lab.simulator.kubelet.Program;

/** A program that uses its GPU through the MPS control daemon. It fails when that daemon stops, even if another starts. */
public final class MpsClient {
    private final ContainerHost host;
    private final int daemon;

    /** @throws Program.Crash if no daemon answers in the host's directory */
    public MpsClient(ContainerHost host, String pipe) {
        this.host = host;
        daemon = MpsControlDaemon.behind(host, pipe)
                .orElseThrow(() ->
                        new Program.Crash("MPS client failed to connect to the MPS control daemon or the MPS server"));
    }

    public boolean isConnected() {
        return host.isRunning(daemon);
    }
}
