package dev.gpunode.api.policy;

/** The largest disruption that a change to one field of a policy can cause. */
public enum Disruption {
    NOTHING("Nothing is disrupted, and no revision starts."),
    DAEMON_SETS("The operands' DaemonSets are updated in place. No running pod is restarted or evicted."),
    ADD_ONS(
            "The device plugins, the exporter and other add-ons restart. No workload is evicted, unless a new image of the device plugin replaces the MPS control daemon."),
    SHARING(
            "The device plugin restarts. With time-slicing, a pod is evicted only if its replica can no longer be counted. With MPS, workloads leave every GPU."),
    ALLOCATION(
            "Workloads leave every GPU with workload Container, and one of the device plugin and the DRA driver replaces the other."),
    SELECTION("A node is disrupted only if it moves to another policy, and that policy changes it."),
    GPUS("Workloads leave the GPUs whose workload or partitioning changes."),
    DRIVER("If a managed driver or toolkit is replaced, workloads leave every GPU that uses NVIDIA's driver.");

    private final String effect;

    Disruption(String effect) {
        this.effect = effect;
    }

    public String effect() {
        return effect;
    }
}
