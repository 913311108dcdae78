package dev.gpunode.lab.simulator.host;

/** What a broken GPU needs in order to work again, from the mildest to the strongest. Each one also cures what a milder one does. */
public enum Cure {
    NOT_NEEDED,
    RESET,
    REBOOT,
    /** Only a technician can repair the GPU. */
    SERVICE
}
