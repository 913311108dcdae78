package dev.gpunode.core.plan;

/** The stages of a transition, in the order in which their steps run. */
enum Stage {
    /** Keeps new driver containers from starting, and stops the operands that use the driver. */
    STOP_CONSUMERS,
    /** Does the work of {@link #RELEASE} early, if partitions change. */
    RELEASE_FOR_PARTITIONING,
    /** Removes the partitions of the GPUs that leave the NVIDIA driver. */
    UNPARTITION,
    STOP_DRIVER,
    /** Makes the services, console and modules of the host, and the daemons of the driver, close the GPUs. */
    RELEASE,
    /** Removes what a dead driver container has left on the host. */
    CLEAN_UP,
    REBIND,
    START_DRIVER,
    /** Changes the partitions of the GPUs that end on the NVIDIA driver. */
    PARTITION,
    /** Resets faulty GPUs. Their partitions are planned again afterwards. */
    RESET,
    /** Creates device files, and starts host services and the operands that use the driver. */
    START_CONSUMERS
}
