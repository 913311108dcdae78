package dev.gpunode.lab.sweep;

import dev.gpunode.api.WireNames;
import dev.gpunode.api.policy.Health;

/** A policy's {@code health}, and the settings of its {@code rollout} that go with it. */
record HealthPolicy(Health.Action action, boolean reboots, boolean soaks, int maxUnhealthy) {
    static final int MAX_REPAIRS = 2;
    static final long SOAK = 3 * Timeline.MINUTE;

    /** The policy has none of these fields. */
    static final HealthPolicy UNSET = new HealthPolicy(Health.Action.REPORT, false, false, 1);

    static final HealthPolicy QUARANTINE = new HealthPolicy(Health.Action.QUARANTINE, false, false, 1);
    static final HealthPolicy RESETS = new HealthPolicy(Health.Action.REPAIR, false, false, 1);
    static final HealthPolicy REBOOTS = new HealthPolicy(Health.Action.REPAIR, true, false, 1);

    HealthPolicy withSoak() {
        return new HealthPolicy(action, reboots, true, maxUnhealthy);
    }

    HealthPolicy withMaxUnhealthy(int nodes) {
        return new HealthPolicy(action, reboots, soaks, nodes);
    }

    boolean repairs() {
        return action == Health.Action.REPAIR;
    }

    String yaml() {
        return equals(UNSET)
                ? ""
                : ", health: {action: %s, maxRepairs: %d, maxUnhealthy: %d}"
                        .formatted(WireNames.of(action), MAX_REPAIRS, maxUnhealthy);
    }

    String rolloutYaml() {
        return (reboots ? ", reboots: Allowed" : "") + (soaks ? ", soak: " + SOAK / Timeline.MINUTE + "m" : "");
    }
}
