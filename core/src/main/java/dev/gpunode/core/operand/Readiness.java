package dev.gpunode.core.operand;

/** How the agent knows that an operand works. */
public enum Readiness {
    /** The pod is ready, and the host shows that its driver is loaded. */
    DRIVER_LOADED,
    /** The pod is ready. An add-on that is not ready is reported, but does not make the node unavailable. */
    POD_READY,
    /** The pod's check has seen the GPUs in this boot. */
    CHECK_PASSED,
    /** The pod is ready, and all of its devices are advertised by the kubelet or published in ResourceSlices. */
    DEVICES_ADVERTISED
}
