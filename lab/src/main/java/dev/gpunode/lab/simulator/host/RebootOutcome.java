package dev.gpunode.lab.simulator.host;

/** What a host does after its init has been asked for a reboot. */
public enum RebootOutcome {
    RETURNS,

    /** The host shuts down, and stays down until someone else reboots it. */
    STAYS_DOWN,

    /** Init accepts the request, and keeps running. */
    IGNORED
}
