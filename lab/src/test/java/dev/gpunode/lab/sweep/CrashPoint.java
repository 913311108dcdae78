package dev.gpunode.lab.sweep;

import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * One transition of one node, with one fault at one of its writes. No single fault excuses anything: the node must arrive.
 *
 * @param write counted from 0, over the operator's and the agent's writes to the API server and the host
 */
record CrashPoint(Transition transition, int write, Fault fault) implements Run {
    private static final long DOWN_FOR = 5 * Timeline.SECOND;
    private static final long LOST_FOR = 8 * Timeline.MINUTE;

    enum Fault {
        KILL_AGENT_BEFORE,
        KILL_AGENT_AFTER,
        KILL_OPERATOR_BEFORE,
        KILL_OPERATOR_AFTER,
        REBOOT_BEFORE,
        REBOOT_AFTER,
        FAIL,
        LOSE_REPLY,
        /** The agent stays away for longer than any deadline. */
        LOSE_AGENT_AFTER,
        /** An admin removes gpunode's taint. */
        UNTAINT_AFTER
    }

    /** Finds the writes by recording a run with no fault. */
    static List<CrashPoint> allOf(Transition transition) {
        var unharmed = new CrashPoint(transition, Integer.MAX_VALUE, Fault.FAIL);
        int writes;
        try {
            writes = unharmed.play(false, null).writes();
        } catch (Violation evenSo) {
            return List.of(unharmed);
        }
        return IntStream.range(0, writes)
                .boxed()
                .flatMap(write -> Stream.of(Fault.values()).map(fault -> new CrashPoint(transition, write, fault)))
                .toList();
    }

    @Override
    public String name() {
        return transition + ":" + write + ":" + fault;
    }

    @Override
    public Tally play(boolean audited, List<String> trace) {
        var world = start(audited, trace);
        var repair = Optional.ofNullable(transition.repair);
        repair.ifPresent(cause -> cause.prepare(world));
        int before = world.writes;
        world.strikes = (writer, node, place) -> world.writes - before - 1 == write ? strike(world) : WriteFault.NONE;
        world.busyFor(0);
        transition.trigger.accept(world);
        world.settle();
        boolean arrived =
                new Verdict(world).check(node -> repair.map(Repair::excuses).orElse(Set.of()));
        repair.ifPresent(cause ->
                cause.requireDone(world.nodes.get(0), fault == Fault.REBOOT_BEFORE || fault == Fault.REBOOT_AFTER));
        if (!arrived) {
            // Only a bad policy or a failed soak is excused, and then the earlier target must be back.
            new Verdict(world).requireAt(world.nodes.get(0), transition.from);
        }
        int writes = world.writes - before;
        Violation.unless(
                write < writes || write == Integer.MAX_VALUE,
                "the sweep's own determinism",
                () -> "write " + write + " never came");
        return new Tally(writes, world.passes, 1, arrived ? Set.of() : Set.of(world.target.name()));
    }

    private World start(boolean audited, List<String> trace) {
        long seed = transition.name().hashCode();
        if (transition.repair != null) {
            return new RecordedStart(transition.fleet, 1, transition.from, RolloutSettings.ONE_BY_ONE, false)
                    .world(seed, audited, trace);
        }
        var world = new World(seed, transition.fleet, 1, audited, trace);
        world.restores = transition.name().startsWith("RESTORE");
        if (transition.from != null) {
            world.apply(transition.from, RolloutSettings.ONE_BY_ONE);
            world.settle(20 * Timeline.SECOND);
        }
        return world;
    }

    private WriteFault strike(World world) {
        var node = world.nodes.get(0);
        Runnable happen = () -> {
            world.time.tell(() -> "FAULT " + fault);
            if (fault == Fault.REBOOT_BEFORE && write == 0) {
                // The kernel log goes with the boot, so the agent has no record of the fault.
                world.soaks.forgetFaults();
            }
            switch (fault) {
                case KILL_AGENT_BEFORE, KILL_AGENT_AFTER -> node.kubelet.kill(Kubelet.AGENT, DOWN_FOR);
                case KILL_OPERATOR_BEFORE, KILL_OPERATOR_AFTER -> world.operator.kill(DOWN_FOR);
                case REBOOT_BEFORE, REBOOT_AFTER -> node.reboot(10 * DOWN_FOR);
                case LOSE_AGENT_AFTER -> {
                    node.kubelet.kill(Kubelet.AGENT, LOST_FOR);
                    world.busyFor(LOST_FOR);
                }
                case UNTAINT_AFTER -> node.untaint();
                default -> {}
            }
        };
        return switch (fault) {
            case FAIL -> WriteFault.of(WriteFault.Reply.FAILED, happen);
            case LOSE_REPLY -> WriteFault.of(WriteFault.Reply.LOST, happen);
            default -> fault.name().endsWith("BEFORE") ? WriteFault.before(happen) : WriteFault.after(happen);
        };
    }
}
