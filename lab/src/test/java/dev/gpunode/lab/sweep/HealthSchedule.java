package dev.gpunode.lab.sweep;

import dev.gpunode.api.policy.Health;
import java.util.List;

/** The part of a {@link Schedule} that is about health: the policy's settings, and one to three faults of {@link GpuFaults}. */
final class HealthSchedule {
    final GpuFaults faults;
    int struck;

    private final World world;
    private final Timeline dice;
    private int left;
    private long gap;

    HealthSchedule(World world, long seed) {
        this.world = world;
        dice = new Timeline(Long.rotateLeft(seed, Integer.SIZE), null);
        faults = new GpuFaults(world, dice);
    }

    /** A schedule that does not call this has no GPU fault. */
    void begin() {
        var action = dice.pick(List.of(
                Health.Action.REPORT,
                Health.Action.QUARANTINE,
                Health.Action.REPAIR,
                Health.Action.REPAIR,
                Health.Action.REPAIR,
                Health.Action.REPAIR));
        world.use(new HealthPolicy(action, !dice.oneIn(3), dice.oneIn(3), dice.oneIn(2) ? 1 : 3));
        if (dice.oneIn(3)) {
            world.limitFleet(1);
        }
        world.cluster.dra.servesDeviceTaints = dice.oneIn(2);
        left = (int) dice.between(1, 3);
        gap = dice.between(0, 150);
    }

    boolean hasFaultsLeft() {
        return left > 0;
    }

    /** Adds these faults to those of another source. */
    WriteFault.Source beside(WriteFault.Source other) {
        return (writer, written, place) -> {
            if (left > 0 && gap-- <= 0) {
                strike(written == null || dice.oneIn(3) ? dice.pick(world.nodes) : written);
            }
            return other.at(writer, written, place);
        };
    }

    /** Returns how many other faults should disturb what follows. */
    int strikeIdleFleet() {
        strike(dice.pick(world.nodes));
        return (int) dice.between(0, 2);
    }

    private void strike(SimNode node) {
        left--;
        struck++;
        gap = dice.between(0, dice.oneIn(2) ? 40 : 300);
        faults.inject(faults.draw(), node);
    }
}
