package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.kubelet.Program;
import io.fabric8.kubernetes.api.model.Container;

/** A container that only sleeps. The kubelet runs its preStop hook when the pod is deleted. */
record HookContainer(SimulatedOperand operand, Container container) implements Program {
    private static final String REMOVE = "rm -f ";

    @Override
    public boolean advance() {
        return true;
    }

    /** The hook is a shell script. Any command but these two fails, which the kubelet ignores. */
    @Override
    public void shutDown() {
        var command = container.getLifecycle().getPreStop().getExec().getCommand();
        for (var line : command.get(command.size() - 1).lines().toList()) {
            if (line.equals("nvidia-smi --compute-mode=DEFAULT")) {
                operand.host.setExclusive(false);
            } else if (line.startsWith(REMOVE)) {
                operand.spec.onHost(container, line.substring(REMOVE.length())).ifPresent(operand.host::delete);
            }
        }
    }

    @Override
    public void exit() {}
}
