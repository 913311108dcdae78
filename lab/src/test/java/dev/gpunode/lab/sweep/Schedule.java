package dev.gpunode.lab.sweep;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A random history: two or three nodes, at least one change of policy, and three to six faults, most of them amid the writes. */
record Schedule(long seed) implements Run {
    private static final List<Fleet> FLEETS = List.of(
            Fleet.BARE,
            Fleet.BARE,
            Fleet.BARE,
            Fleet.HOST_DRIVER,
            Fleet.HOST_DRIVER,
            Fleet.HOST_DRIVER,
            Fleet.MDEV,
            Fleet.VENDOR_VFIO,
            Fleet.H100,
            Fleet.A100,
            Fleet.SHARED,
            Fleet.SHARED,
            Fleet.SHARED_H100,
            Fleet.CONFIGURED,
            Fleet.NETWORKED);
    private static final List<Faults.Kind> KINDS = Stream.of(Faults.Kind.values())
            .filter(kind -> kind != Faults.Kind.APPROVAL_WITHHELD)
            .toList();

    /** What only some schedules cover. The seed alone decides, so that a new topic leaves the other schedules as they are. */
    enum Topic {
        HEALTH(4, 3),
        DRA(10, 7);

        private final int period;
        private final int remainder;

        Topic(int period, int remainder) {
            this.period = period;
            this.remainder = remainder;
        }

        boolean isCoveredBy(long seed) {
            return Math.floorMod(seed, period) == remainder;
        }
    }

    @Override
    public String name() {
        return "seed:" + seed;
    }

    @Override
    public Tally play(boolean audited, List<String> trace) {
        var dice = new Timeline(~seed, null);
        var fleet = Topic.DRA.isCoveredBy(seed) ? Fleet.DRA : dice.pick(FLEETS);
        int size = dice.oneIn(10) ? 3 : 2;
        var pace = dice.pick(List.of(
                RolloutSettings.ONE_BY_ONE,
                RolloutSettings.ONE_BY_ONE,
                RolloutSettings.TWO_AT_ONCE,
                RolloutSettings.PATIENT));
        var first = dice.pick(
                fleet.targets().stream().filter(target -> !target.isBad()).toList());
        boolean bare = dice.oneIn(8);
        boolean leaves = !bare && dice.oneIn(8);
        var world = bare
                ? new World(seed, fleet, size, audited, trace)
                : new RecordedStart(fleet, size, first, pace, leaves && !dice.oneIn(4)).world(seed, audited, trace);
        var faults = new Faults(world);
        var plan = new Plan(world, faults, (int) dice.between(3, 6));
        world.workloadsEnd = pace == RolloutSettings.PATIENT;
        var health = new HealthSchedule(world, seed);
        if (Topic.HEALTH.isCoveredBy(seed)) {
            health.begin();
        }
        world.strikes = health.beside(plan);
        if (dice.oneIn(6)) {
            world.time.tell(() -> "FAULT the operator's watches lag throughout");
            world.operator.watches().forEach(watch -> watch.lag(dice.between(0, 4 * Timeline.SECOND)));
        }
        if (leaves) {
            world.leave();
        } else {
            // A fleet is set up before an admin slows it down.
            faults.edit(
                    dice.pick(fleet.targets().stream()
                            .filter(target -> bare || target != first)
                            .toList()),
                    !bare && pace == RolloutSettings.ONE_BY_ONE && dice.oneIn(3)
                            ? dice.pick(List.of(RolloutSettings.MANUAL, RolloutSettings.WINDOWED))
                            : pace);
        }
        while (plan.left > 0 || health.hasFaultsLeft()) {
            world.settle(20 * Timeline.SECOND);
            if (health.hasFaultsLeft()) {
                plan.left += health.strikeIdleFleet();
            } else {
                plan.strikeIdleFleet();
            }
        }
        if (world.target.isBad() && dice.oneIn(2)) {
            // An autoscaler removes the failed canary. Chance alone seldom strikes that node so late.
            world.settle(2 * Timeline.MINUTE);
            world.nodes.stream()
                    .filter(node -> world.safety.tried(node, world.target))
                    .findFirst()
                    .ifPresent(canary -> {
                        plan.struck++;
                        faults.inject(Faults.Kind.NODE_RECREATED, canary);
                    });
        }
        world.settle();
        var causes = judge(world, faults, health.faults);
        return new Tally(world.writes, world.passes, plan.struck + health.struck, causes);
    }

    /** Returns what has stopped nodes. The lasting faults are then taken away, the nodes that they struck are retried, and every node must arrive. */
    private static Set<String> judge(World world, Faults faults, GpuFaults gpuFaults) {
        var verdict = new Verdict(world);
        Function<SimNode, Set<Reason>> excuses = node -> union(faults.excuses(node), gpuFaults.excuses(node));
        boolean stopped = !verdict.check(excuses);
        var causes = stopped ? union(faults.causes(), gpuFaults.causes()) : Set.<String>of();
        Violation.unless(
                !stopped || !causes.isEmpty(), Verdict.UNAIDED, () -> "no lasting fault explains " + reasons(world));
        if (!stopped && !faults.anyLasts()) {
            return causes;
        }
        faults.remedy();
        gpuFaults.remedy();
        world.settle();
        if (!verdict.check(excuses)) {
            faults.retry();
            gpuFaults.retried();
            world.settle();
            Violation.unless(
                    world.nodes.stream().allMatch(verdict::isReady) && verdict.check(excuses),
                    "P3 the remedy works",
                    () -> reasons(world));
        }
        return causes;
    }

    private static <T> Set<T> union(Set<T> some, Set<T> others) {
        return Stream.concat(some.stream(), others.stream()).collect(Collectors.toSet());
    }

    private static String reasons(World world) {
        return world.cluster.gpuNodes.values().stream()
                .flatMap(gpuNode -> Condition.find(gpuNode.getStatus().conditions(), Condition.READY).stream())
                .filter(ready -> !ready.isTrue())
                .map(ready -> ready.reason() + ": " + ready.message())
                .toList()
                .toString();
    }

    /** Strikes after a random number of writes, and mostly the node that is being written. */
    private static final class Plan implements WriteFault.Source {
        private final World world;
        private final Faults faults;
        private int left;
        private int struck;
        private long gap;

        Plan(World world, Faults faults, int count) {
            this.world = world;
            this.faults = faults;
            left = count;
            gap = world.time.between(0, 50);
        }

        @Override
        public WriteFault at(Writer writer, SimNode written, WriteFault.Place place) {
            var time = world.time;
            if (left == 0 || gap-- > 0) {
                return WriteFault.NONE;
            }
            var kind = next(each -> each != Faults.Kind.SLOW_REQUEST || place == WriteFault.Place.API);
            var node = written == null || time.oneIn(5) ? time.pick(world.nodes) : written;
            if (kind == Faults.Kind.FAILED_WRITE || kind == Faults.Kind.LOST_REPLY) {
                if (place == WriteFault.Place.KERNEL) {
                    written.struck = true;
                }
                return WriteFault.of(
                        kind == Faults.Kind.LOST_REPLY ? WriteFault.Reply.LOST : WriteFault.Reply.FAILED,
                        () -> time.tell(() -> "FAULT " + kind));
            }
            Runnable fault = () -> faults.inject(kind, node);
            return kind == Faults.Kind.SLOW_REQUEST || time.oneIn(2)
                    ? WriteFault.before(fault)
                    : WriteFault.after(fault);
        }

        void strikeIdleFleet() {
            if (left > 0) {
                faults.inject(
                        next(kind -> kind != Faults.Kind.FAILED_WRITE
                                && kind != Faults.Kind.LOST_REPLY
                                && kind != Faults.Kind.SLOW_REQUEST),
                        world.time.pick(world.nodes));
            }
        }

        private Faults.Kind next(Predicate<Faults.Kind> possible) {
            left--;
            struck++;
            gap = world.time.between(0, world.time.oneIn(2) ? 6 : 40);
            return Stream.generate(() -> world.time.pick(KINDS))
                    .filter(possible)
                    .findFirst()
                    .orElseThrow();
        }
    }
}
