package dev.gpunode.lab.simulator.host;

/** The least that makes a broken GPU work again. Each one also does what the earlier ones do. */
public enum Cure {
    NOT_NEEDED,
    RESET,
    REBOOT,
    /** Only a technician can repair the GPU. */
    SERVICE
}
