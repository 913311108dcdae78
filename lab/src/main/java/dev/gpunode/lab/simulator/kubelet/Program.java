package dev.gpunode.lab.simulator.kubelet;

/** One run of a container's program, described by what it does to the host. */
public interface Program {
    /** A program that does nothing and is always ready. */
    Program IDLE = new Program() {
        @Override
        public boolean advance() {
            return true;
        }

        @Override
        public void exit() {}
    };

    /** The program has exited with an error. It has no stack trace, because the sweep throws millions of these. */
    final class Crash extends RuntimeException {
        public Crash(String message) {
            super(message, null, false, false);
        }
    }

    /** Does what can be done now without waiting, and returns whether the container's probes pass. */
    boolean advance();

    /** Handles SIGTERM. {@link #exit} follows. */
    default void shutDown() {}

    /** Sends SIGKILL to the main process only. */
    default void killMainProcess() {
        exit();
    }

    /** Ends all of the program's processes, with no clean-up. */
    void exit();
}
