package dev.gpunode.lab.simulator.host;

import java.util.concurrent.CompletableFuture;
import java.util.function.Predicate;

/** Requests that hang before they have any effect. A release or a reboot ends the fault. */
public final class Hang {
    private final Predicate<Request> chosen;
    private final CompletableFuture<Void> released = new CompletableFuture<>();
    private volatile boolean reached;

    Hang(Predicate<Request> chosen) {
        this.chosen = chosen;
    }

    /** Whether a request is hanging, or has hung. */
    public boolean reached() {
        return reached;
    }

    /** Lets the hanging requests take effect. */
    public void release() {
        released.complete(null);
    }

    /** Completes when the request may continue. */
    CompletableFuture<Void> admit(Request request) {
        if (released.isDone() || !chosen.test(request)) {
            return CompletableFuture.completedFuture(null);
        }
        reached = true;
        return released;
    }
}
