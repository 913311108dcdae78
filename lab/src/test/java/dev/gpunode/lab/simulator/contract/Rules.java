package dev.gpunode.lab.simulator.contract;

/** A part of {@link KernelContract}. The constants are {@code dd}'s error texts. */
interface Rules {
    String ENODEV = "error writing: No such device";
    String EBUSY = "error writing: Device or resource busy";
    String EINVAL = "error writing: Invalid argument";
    String ENOENT_ON_OPEN = "failed to open: No such file or directory";
    String UNSET = "(null)\n";

    /** The same host throughout one test. */
    Host host();
}
