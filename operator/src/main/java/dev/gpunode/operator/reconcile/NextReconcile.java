package dev.gpunode.operator.reconcile;

import java.time.Instant;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Collects the times at which something changes without an event, and keeps the earliest one that is in the future. */
public final class NextReconcile {
    private final Instant now;
    private @Nullable Instant earliest;

    public NextReconcile(Instant now) {
        this.now = now;
    }

    public void add(Instant time) {
        if (time.isAfter(now) && (earliest == null || time.isBefore(earliest))) {
            earliest = time;
        }
    }

    public void add(Optional<Instant> time) {
        time.ifPresent(this::add);
    }

    public Optional<Instant> time() {
        return Optional.ofNullable(earliest);
    }
}
