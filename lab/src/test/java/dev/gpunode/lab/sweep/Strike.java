package dev.gpunode.lab.sweep;

/** The fault that is injected into one write. */
record Strike(Runnable before, Reply reply, Runnable after) {
    static final Strike NONE = new Strike(() -> {}, Reply.USUAL, () -> {});

    enum Place {
        API,
        /** The state file or a marker file. */
        FILE,
        /** A child process of the agent. */
        KERNEL
    }

    enum Reply {
        USUAL,
        FAILED,
        /** The write succeeds, but the writer is told that it failed. */
        LOST
    }

    /** Decides which fault each write gets. */
    interface Source {
        Strike at(Writer writer, SimNode node, Place place);
    }

    static Strike before(Runnable fault) {
        return new Strike(fault, Reply.USUAL, NONE.after);
    }

    static Strike after(Runnable fault) {
        return new Strike(NONE.before, Reply.USUAL, fault);
    }

    static Strike of(Reply reply, Runnable note) {
        return new Strike(note, reply, NONE.after);
    }
}
