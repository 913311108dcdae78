package dev.gpunode.lab.sweep;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** A fleet at its first target. gpunode takes it there once, and each schedule replays the recorded writes. */
record RecordedStart(Fleet fleet, int size, Target target, RolloutSettings pace, boolean restores) {
    private static final Map<RecordedStart, World> RECORDED = new ConcurrentHashMap<>();

    World world(long seed, boolean audited, List<String> trace) {
        var world = new World(seed, fleet, size, audited, null);
        world.repeat(RECORDED.computeIfAbsent(this, RecordedStart::record));
        world.time.tellTo(trace);
        world.time.tell(() -> "ADMIN has " + size + " nodes at " + target + ", " + pace);
        world.time.pass(10 * Timeline.SECOND);
        return world;
    }

    private World record() {
        var world = new World(0, fleet, size, false, null);
        world.script = new ArrayList<>();
        world.workloads = false;
        world.restores = restores;
        world.apply(target, pace);
        world.settle(20 * Timeline.SECOND);
        return world;
    }
}
