package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.host.ContainerHost;
import dev.gpunode.lab.simulator.kubelet.Program;
import io.fabric8.kubernetes.api.model.Container;
import java.util.List;

/** A container that only sleeps. The kubelet runs its preStop hook when the pod is deleted. */
record HookContainer(ContainerHost host, Container container) implements Program {
    @Override
    public boolean advance() {
        return true;
    }

    /** Any other command fails, which the kubelet ignores. */
    @Override
    public void shutDown() {
        var command = container.getLifecycle().getPreStop().getExec().getCommand();
        if (command.equals(List.of("nvidia-smi", "--compute-mode=DEFAULT"))) {
            host.setExclusive(false);
        }
    }

    @Override
    public void exit() {}
}
