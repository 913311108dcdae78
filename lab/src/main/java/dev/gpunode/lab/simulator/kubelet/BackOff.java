package dev.gpunode.lab.simulator.kubelet;

import java.time.Duration;

/** The delay before a crashed container restarts. It doubles with each consecutive crash, up to a maximum. */
public record BackOff(Duration initial, Duration maximum) {
    /** The values of a real kubelet. */
    public static final BackOff KUBERNETES = new BackOff(Duration.ofSeconds(10), Duration.ofMinutes(5));

    /** For tests that wait in real time. */
    public static final BackOff SHORT = new BackOff(Duration.ofSeconds(1), Duration.ofSeconds(16));

    /** Keeps the shift from overflowing. */
    private static final int MAX_DOUBLINGS = 20;

    long millisAfter(int earlierCrashes) {
        return Math.min(maximum.toMillis(), initial.toMillis() << Math.min(earlierCrashes, MAX_DOUBLINGS));
    }
}
