package dev.gpunode.lab.e2e.local;

import java.util.ArrayDeque;
import java.util.Deque;

/** Undoes a start, last step first. Every step runs once, even if another fails. */
final class Closer {
    private final Deque<AutoCloseable> steps = new ArrayDeque<>();

    synchronized <T extends AutoCloseable> T add(T resource) {
        steps.push(resource);
        return resource;
    }

    synchronized void close() {
        RuntimeException failure = null;
        while (!steps.isEmpty()) {
            try {
                steps.pop().close();
            } catch (Exception e) {
                if (failure == null) {
                    failure = new IllegalStateException("The lab did not stop cleanly", e);
                } else {
                    failure.addSuppressed(e);
                }
            }
        }
        if (failure != null) {
            throw failure;
        }
    }

    /** Closes, and returns {@code cause} to be thrown. */
    RuntimeException abort(RuntimeException cause) {
        try {
            close();
        } catch (RuntimeException e) {
            cause.addSuppressed(e);
        }
        return cause;
    }
}
