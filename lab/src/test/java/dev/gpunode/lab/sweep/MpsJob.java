package dev.gpunode.lab.sweep;

import dev.gpunode.lab.simulator.kubelet.Program;
import dev.gpunode.lab.simulator.operands.MpsClient;

/** The program of a user's pod that uses its GPU through the MPS control daemon. */
record MpsJob(MpsClient client, Program process) implements Program {
    @Override
    public boolean advance() {
        if (!client.isConnected()) {
            throw new Crash("The MPS control daemon has stopped");
        }
        return process.advance();
    }

    @Override
    public void exit() {
        process.exit();
    }
}
