package dev.gpunode.lab.simulator.operands;

import io.fabric8.kubernetes.api.model.Pod;

/** One run of an operand's program, from the moment that its markers exist. */
interface OperandProgram {
    /** The program has exited with an error. */
    final class Crash extends RuntimeException {
        Crash(String message) {
            super(message);
        }
    }

    /** Does what can be done now, and says whether its probes pass. */
    boolean advance();

    /** Handles SIGTERM. {@link #exit} follows. */
    default void shutDown(Pod pod) {}

    /** Its main process alone gets SIGKILL. */
    default void crash() {
        exit();
    }

    /** All of its processes end, and clean nothing up. */
    void exit();
}
