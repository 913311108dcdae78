package dev.gpunode.lab.simulator.kubelet;

/** The kubelet's source of time: real in the end-to-end tests, and simulated in the sweep. */
public interface KubeletClock {
    /** The real clock, for a kubelet that polls. */
    KubeletClock SYSTEM = new KubeletClock() {
        @Override
        public long millis() {
            return System.currentTimeMillis();
        }

        @Override
        public void syncAfter(long delayMillis) {
            // The next poll comes soon enough.
        }
    };

    /** Milliseconds since the epoch. */
    long millis();

    /** Asks for a sync of the node's pods once the delay has passed. */
    void syncAfter(long delayMillis);
}
