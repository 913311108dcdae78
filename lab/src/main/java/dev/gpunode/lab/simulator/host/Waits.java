package dev.gpunode.lab.simulator.host;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;

/** Work that sleeps in the kernel. It needs no thread, and continues even if the process that requested it has died. */
final class Waits {
    private record Sleeper(BooleanSupplier ready, CompletableFuture<Void> wake) {}

    private final List<Sleeper> sleepers = new ArrayList<>();

    CompletableFuture<Void> until(BooleanSupplier ready) {
        if (ready.getAsBoolean()) {
            return CompletableFuture.completedFuture(null);
        }
        var sleeper = new Sleeper(ready, new CompletableFuture<>());
        sleepers.add(sleeper);
        return sleeper.wake();
    }

    /** Runs all work that can continue, oldest first, on the caller's thread. */
    void wake() {
        while (true) {
            var next = sleepers.stream()
                    .filter(sleeper -> sleeper.ready().getAsBoolean())
                    .findFirst();
            if (next.isEmpty()) {
                return;
            }
            sleepers.remove(next.get());
            next.get().wake().complete(null);
        }
    }
}
