package dev.gpunode.lab.sweep;

/** The fault that is injected into one write. */
record WriteFault(Runnable before, Reply reply, Runnable after) {
    static final WriteFault NONE = new WriteFault(() -> {}, Reply.USUAL, () -> {});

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
        WriteFault at(Writer writer, SimNode node, Place place);
    }

    static WriteFault before(Runnable fault) {
        return new WriteFault(fault, Reply.USUAL, NONE.after);
    }

    static WriteFault after(Runnable fault) {
        return new WriteFault(NONE.before, Reply.USUAL, fault);
    }

    static WriteFault of(Reply reply, Runnable note) {
        return new WriteFault(note, reply, NONE.after);
    }
}
