package dev.gpunode.operator.reconcile;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.Rollout;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.node.Drain;
import dev.gpunode.core.rollout.DrainOutlook;
import dev.gpunode.core.rollout.RolloutQueue;
import dev.gpunode.core.rollout.Schedule;
import java.time.Duration;
import java.time.Instant;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.function.IntToLongFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Orders the nodes of one policy revision by how easily they can be drained. A node gets a dry run of its evictions
 * shortly before it would get a slot. If the results are lost, the dry runs are only repeated. Not thread-safe.
 */
final class DrainQueue {
    private static final Duration DRY_RUN_VALIDITY = Duration.ofSeconds(5);

    /** How long busy nodes wait for the agents of idle nodes to respond to a new revision. */
    private static final Duration WAIT_FOR_IDLE_NODES = Duration.ofSeconds(15);

    /** The maximum for one reconcile, because dry runs delay the grants of every policy. */
    private static final int MAX_DRY_RUNS = 8;

    /** About this many blocked nodes get a new dry run within {@link #DRY_RUN_VALIDITY}, however many there are. */
    private static final int MAX_REPEATS = 10;

    private final ClusterCache cache;
    private final ClusterClient cluster;
    private final String revision;
    private final Instant waitUntil;
    private final Map<String, DryRun> dryRuns = new HashMap<>();

    /** The result of a dry run is kept until any of these changes. */
    private record Inputs(
            Optional<DisruptionRequest> request, Rollout rollout, List<PodView> pods, DrainOutlook cached) {}

    private record DryRun(Inputs inputs, DrainOutlook outlook, Instant at) {}

    /**
     * @param yielding the nodes that cannot use their slot while another node could
     * @param next when to arrange the queue again if no event comes first
     */
    record Result(Schedule schedule, Set<String> yielding, Optional<Instant> next) {}

    DrainQueue(ClusterCache cache, ClusterClient cluster, String revision, Instant createdAt) {
        this.cache = cache;
        this.cluster = cluster;
        this.revision = revision;
        waitUntil = createdAt.plus(WAIT_FOR_IDLE_NODES);
    }

    boolean isFor(GpuNodePolicy policy) {
        return revision.equals(policy.revision());
    }

    /**
     * @param nodes the policy's nodes
     * @param scheduler gives the schedule for an order. It is called several times, so it must grant nothing
     */
    Result arrange(
            GpuNodePolicy policy, List<ManagedNode> nodes, Function<RolloutQueue, Schedule> scheduler, Instant now) {
        var requesting =
                nodes.stream().filter(node -> node.request().isPresent()).toList();
        var rollout = policy.getSpec().rollout();
        var next = new NextReconcile(now);
        var outlooks = new HashMap<String, DrainOutlook>();
        var inputs = new HashMap<String, Inputs>();
        for (var node : requesting) {
            var pods = cache.pods(node.name());
            var drain = Drain.of(node, pods, Map.of(), now);
            next.add(drain.changesAt());
            outlooks.put(node.name(), drain.isUncertain() ? DrainOutlook.BUSY : drain.outlook());
            if (drain.isUncertain() || !drain.evictable().isEmpty()) {
                inputs.put(node.name(), new Inputs(node.request(), rollout, pods, drain.outlook()));
            }
        }
        dryRuns.entrySet().removeIf(known -> !known.getValue().inputs.equals(inputs.get(known.getKey())));
        dryRuns.forEach((name, known) -> outlooks.put(name, known.outlook));
        boolean idleExpected = now.isBefore(waitUntil) && nodes.stream().anyMatch(this::isIdleAndAboutToRespond);
        var queue = new RolloutQueue(outlooks, idleExpected, Set.of());
        if (idleExpected) {
            next.add(waitUntil);
        }

        var due = dueForDryRun(requesting, queue, inputs.keySet(), scheduler, now);
        for (int made = 0; made < MAX_DRY_RUNS && !due.isEmpty(); made++) {
            var name = due.get(0).name();
            var outlook = dryRun(due.get(0), now);
            dryRuns.put(name, new DryRun(Objects.requireNonNull(inputs.get(name)), outlook, now));
            outlooks.put(name, outlook);
            queue = new RolloutQueue(Map.copyOf(outlooks), idleExpected, Set.of());
            due = dueForDryRun(requesting, queue, inputs.keySet(), scheduler, now);
        }
        var unchecked = names(due);
        if (!unchecked.isEmpty()) {
            next.add(now.plusSeconds(1));
        }
        var backoff = backoff();
        blocked().forEach(known -> next.add(known.at.plus(backoff)));

        var schedule = scheduler.apply(queue);
        var checked = schedule.granted().stream().filter(node -> !unchecked.contains(node.name()));
        var yielding = fewestToYield(stuckHolders(requesting, queue), queue, scheduler, unchecked);
        return new Result(new Schedule(checked.toList(), schedule.refused()), yielding, next.time());
    }

    /** Returns the nodes that are next in the queue, followed by those whose last dry run is too old. */
    private List<ManagedNode> dueForDryRun(
            List<ManagedNode> requesting,
            RolloutQueue queue,
            Set<String> withPods,
            Function<RolloutQueue, Schedule> scheduler,
            Instant now) {
        if (withPods.isEmpty()) {
            return List.of();
        }
        var stuck = names(stuckHolders(requesting, queue));
        var nextInQueue = scheduler.apply(queue.without(stuck)).granted();
        var stalled = requesting.stream()
                .filter(node -> isStalled(node) && queue.of(node).canGo());
        var expired = Stream.concat(nextInQueue.stream(), stalled).filter(node -> isOlder(node, DRY_RUN_VALIDITY, now));
        var backoff = backoff();
        var retries = requesting.stream()
                .filter(node ->
                        dryRuns.containsKey(node.name()) && !queue.of(node).canGo() && isOlder(node, backoff, now))
                .sorted(Comparator.comparing(this::lastDryRun));
        return Stream.concat(expired, retries)
                .filter(node -> withPods.contains(node.name()))
                .toList();
    }

    private DrainOutlook dryRun(ManagedNode node, Instant now) {
        var pods = cluster.pods(node.name());
        var refusals = cluster.dryRunEvictions(
                node.name(), Drain.of(node, pods, Map.of(), now).evictable());
        return Drain.of(node, pods, refusals, now).outlook();
    }

    /** Returns as few of the holders as are needed to give a slot to every node that could use one. */
    private static Set<String> fewestToYield(
            List<ManagedNode> holders,
            RolloutQueue queue,
            Function<RolloutQueue, Schedule> scheduler,
            Set<String> unchecked) {
        if (holders.isEmpty()) {
            return Set.of();
        }
        IntToLongFunction starting =
                count -> scheduler.apply(queue.without(names(holders.subList(0, count)))).granted().stream()
                        .filter(node -> queue.of(node).canGo() && !unchecked.contains(node.name()))
                        .count();
        long possible = starting.applyAsLong(holders.size());
        int count = (int) Math.min(holders.size(), Math.max(0, possible - starting.applyAsLong(0)));
        while (starting.applyAsLong(count) < possible) {
            count++;
        }
        return names(holders.subList(0, count));
    }

    /** Returns the nodes that cannot use their slot now: those that were asked to yield, then the last in the queue. */
    private static List<ManagedNode> stuckHolders(List<ManagedNode> requesting, RolloutQueue queue) {
        var askedFirst = Comparator.comparing((ManagedNode node) -> node.spec().deferral() == null);
        var stuck = requesting.stream()
                .filter(node -> isDraining(node) && !queue.of(node).canGo());
        return stuck.sorted(askedFirst.thenComparing(queue.order().reversed())).toList();
    }

    private boolean isIdleAndAboutToRespond(ManagedNode node) {
        return node.reports(report -> !revision.equals(report.revision()))
                && node.selection().assignment().isPresent()
                && node.isAgentReady()
                && !node.node().isHeld()
                && cache.pods(node.name()).stream().allMatch(pod -> pod.use() == PodView.Use.NONE || pod.pausable());
    }

    private Stream<DryRun> blocked() {
        return dryRuns.values().stream().filter(known -> !known.outlook.canGo());
    }

    private Duration backoff() {
        return DRY_RUN_VALIDITY.multipliedBy(Math.max(1, blocked().count() / MAX_REPEATS));
    }

    private boolean isOlder(ManagedNode node, Duration age, Instant now) {
        return !now.isBefore(lastDryRun(node).plus(age));
    }

    private Instant lastDryRun(ManagedNode node) {
        var known = dryRuns.get(node.name());
        return known == null ? Instant.EPOCH : known.at;
    }

    /** The node's own reconcile has met an obstacle that the cache may not show, such as a refused eviction. */
    private static boolean isStalled(ManagedNode node) {
        return isDraining(node)
                && (node.hasReason(Condition.READY, Reason.DRAIN_BLOCKED)
                        || node.hasReason(Condition.READY, Reason.WAITING_FOR_VIRTUAL_MACHINES));
    }

    private static boolean isDraining(ManagedNode node) {
        var grant = node.spec().grant();
        return grant != null && !grant.cleared() && !node.node().hasJournal();
    }

    private static Set<String> names(List<ManagedNode> nodes) {
        return nodes.stream().map(ManagedNode::name).collect(Collectors.toSet());
    }
}
