package dev.gpunode.lab.sweep;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.simulator.host.Cure;
import java.util.Set;

/** A cause for a reset, a reboot or a rollback in a {@link CrashPoint}, and how many resets and reboots it must take. */
enum Repair {
    RESET(HealthPolicy.REBOOTS, 1, 0),
    RESET_THEN_REBOOT(HealthPolicy.REBOOTS, 1, 1),
    REBOOT(HealthPolicy.REBOOTS, 0, 1),
    REQUESTED_REBOOT(HealthPolicy.UNSET, 0, 1),
    REBOOT_FOR_MIG_MODE(HealthPolicy.REBOOTS, 0, 1),

    /** The canary is rolled back, and its GPU is then reset. */
    SOAK_ROLLBACK(HealthPolicy.RESETS.withSoak(), 1, 0);

    private final HealthPolicy policy;
    private final int resets;
    private final int reboots;

    Repair(HealthPolicy policy, int resets, int reboots) {
        this.policy = policy;
        this.resets = resets;
        this.reboots = reboots;
    }

    /** The writes of this part are not crash points. */
    void prepare(World world) {
        world.cluster.dra.servesDeviceTaints = true;
        world.use(policy);
        if (this == SOAK_ROLLBACK) {
            world.apply(Target.NEW_DRIVER, RolloutSettings.ONE_BY_ONE);
        }
        world.settle(20 * Timeline.SECOND);
    }

    void trigger(World world) {
        var node = world.nodes.get(0);
        var gpu = node.gpus.get(0);
        switch (this) {
            case RESET, SOAK_ROLLBACK -> GpuFaults.xid(world, gpu, 48, Cure.RESET);
            case RESET_THEN_REBOOT -> GpuFaults.xid(world, gpu, 119, Cure.REBOOT);
            case REBOOT -> GpuFaults.xid(world, gpu, 79, Cure.REBOOT);
            case REQUESTED_REBOOT -> node.requestReboot();
            case REBOOT_FOR_MIG_MODE -> world.apply(Target.MIG_WITH_RESET, RolloutSettings.ONE_BY_ONE);
        }
    }

    Set<Reason> excuses() {
        return this == SOAK_ROLLBACK ? Set.of(Reason.TRANSITION_FAILED) : Set.of();
    }

    /** @param rebooted whether the crash point's own fault was a reboot, which may have done the work */
    void requireDone(SimNode node, boolean rebooted) {
        Violation.unless(
                node.gpus.stream().noneMatch(GpuRecord::isBroken)
                        && (rebooted
                                ? node.resets <= resets && node.reboots <= reboots
                                : node.resets == resets && node.reboots == reboots),
                "P6 one repair for one cause",
                () -> this + " took " + node.resets + " resets and " + node.reboots + " reboots, and left "
                        + node.host.summary().broken());
    }
}
