package dev.gpunode.lab.sweep;

/** A policy's {@code rollout}. */
enum RolloutSettings {
    ONE_BY_ONE(1, "virtualMachines: Shutdown"),
    TWO_AT_ONCE(2, "virtualMachines: Shutdown, maxFailures: 2"),
    /** It evicts nothing, and waits for workloads to end. */
    PATIENT(1, "pods: Wait"),
    /** Each revision waits for the admin. */
    MANUAL(1, "virtualMachines: Shutdown, approval: Manual"),
    /** A short window soon after the start, and then one for the rest of the day. */
    WINDOWED(
            1, "virtualMachines: Shutdown, windows: [{start: '00:03', duration: 1m}, {start: '00:10', duration: 23h}]"),
    SUSPENDED(1, "virtualMachines: Shutdown, suspend: true");

    private final String settings;

    RolloutSettings(int budget, String more) {
        settings = "maxUnavailable: " + budget + ", drainTimeout: 2m, transitionTimeout: 4m, " + more;
    }

    /** @param approved a revision, or null */
    String yaml(HealthPolicy health, String approved) {
        return "rollout: {" + settings + health.rolloutYaml()
                + (approved == null ? "" : ", approvedRevision: '" + approved + "'") + "}";
    }
}
