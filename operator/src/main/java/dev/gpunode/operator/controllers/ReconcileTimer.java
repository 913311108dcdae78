package dev.gpunode.operator.controllers;

import io.javaoperatorsdk.operator.api.reconciler.BaseControl;
import java.time.Clock;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Optional;

/** The reconcilers' clock. It converts the time of the next reconcile into the SDK's delay. */
record ReconcileTimer(Clock clock) {
    /** The margin makes sure that the deadline has passed when the reconcile starts. */
    private static final long MARGIN_MILLIS = 20;

    Instant now() {
        return clock.instant().truncatedTo(ChronoUnit.MILLIS);
    }

    <C extends BaseControl<C>> C reschedule(C control, Optional<Instant> time) {
        return time.map(at -> control.rescheduleAfter(Math.max(0, at.toEpochMilli() - clock.millis()) + MARGIN_MILLIS))
                .orElse(control);
    }
}
