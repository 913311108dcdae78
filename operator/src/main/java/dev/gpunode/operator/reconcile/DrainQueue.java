package dev.gpunode.operator.reconcile;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.Rollout;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.node.Drain;
import dev.gpunode.core.node.NodeState;
import dev.gpunode.core.rollout.DrainOutlook;
import dev.gpunode.core.rollout.RolloutQueue;
import dev.gpunode.core.rollout.RolloutScheduler;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Puts one policy's nodes in line for one revision, and makes the dry run for each that is about to get a slot. Losing what it
 * remembers costs only further dry runs. Not thread-safe.
 */
final class DrainQueue {
    private static final Duration FRESH = Duration.ofSeconds(5);

    /** How long busy nodes wait for the agents of idle ones to answer a new revision. */
    private static final Duration FOR_IDLE_NODES = Duration.ofSeconds(15);

    /** In one pass, which holds up the grants of every policy. */
    private static final int MAX_DRY_RUNS = 8;

    /** However many nodes are refused, about this many are asked again within {@link #FRESH}. */
    private static final int MAX_REPEATS = 10;

    private final ClusterCache cache;
    private final ClusterClient cluster;
    private final String revision;
    private final Instant since;
    private final Map<String, DryRun> dryRuns = new HashMap<>();

    /** A dry run's answer stands while all of this stays the same. */
    private record Question(
            Optional<DisruptionRequest> request, Rollout rollout, List<PodView> pods, DrainOutlook cached) {}

    private record DryRun(Question question, DrainOutlook outlook, Instant at) {}

    /**
     * @param yielding the nodes that hold a slot in vain while another could use it
     * @param again when to look again if no event comes first
     */
    record Result(RolloutScheduler turns, Set<String> yielding, Optional<Instant> again) {}

    DrainQueue(ClusterCache cache, ClusterClient cluster, String revision, Instant since) {
        this.cache = cache;
        this.cluster = cluster;
        this.revision = revision;
        this.since = since;
    }

    boolean isFor(GpuNodePolicy policy) {
        return revision.equals(policy.revision());
    }

    /** The members are the policy's own. The function may be called several times, so it must change nothing. */
    Result arrange(
            GpuNodePolicy policy,
            List<ManagedNode> members,
            Function<RolloutQueue, RolloutScheduler> turnsOf,
            Instant now) {
        var asking =
                members.stream().filter(member -> member.request().isPresent()).toList();
        var alarms = new ArrayList<Instant>();
        var outlooks = new HashMap<String, DrainOutlook>();
        var questions = new HashMap<String, Question>();
        for (var member : asking) {
            var pods = cache.pods(member.name());
            var drain = drain(member, pods, null, now);
            drain.changesAt().ifPresent(alarms::add);
            outlooks.put(member.name(), drain.isUncertain() ? DrainOutlook.BUSY : drain.outlook());
            if (drain.isUncertain() || !drain.evictable().isEmpty()) {
                questions.put(
                        member.name(),
                        new Question(member.request(), policy.getSpec().rollout(), pods, drain.outlook()));
            }
        }
        dryRuns.entrySet().removeIf(known -> !known.getValue().question.equals(questions.get(known.getKey())));
        dryRuns.forEach((name, known) -> outlooks.put(name, known.outlook));
        var line = new RolloutQueue(outlooks, expectsIdleNode(members, now), Set.of());
        if (line.idleExpected()) {
            alarms.add(since.plus(FOR_IDLE_NODES));
        }
        var due = due(asking, line, questions.keySet(), turnsOf, now);
        for (int made = 0; made < MAX_DRY_RUNS && !due.isEmpty(); made++) {
            var member = due.get(0);
            var outlook = dryRun(member, now);
            dryRuns.put(
                    member.name(),
                    new DryRun(Optional.ofNullable(questions.get(member.name())).orElseThrow(), outlook, now));
            outlooks.put(member.name(), outlook);
            line = new RolloutQueue(Map.copyOf(outlooks), line.idleExpected(), Set.of());
            due = due(asking, line, questions.keySet(), turnsOf, now);
        }
        var unasked = due.stream().map(ManagedNode::name).collect(Collectors.toSet());
        if (!unasked.isEmpty()) {
            alarms.add(now.plusSeconds(1));
        }
        var pause = pauseAfterRefusal();
        dryRuns.values().stream()
                .filter(known -> !known.outlook.canGo())
                .forEach(known -> alarms.add(known.at.plus(pause)));
        var turns = turnsOf.apply(line);
        return new Result(
                new RolloutScheduler(
                        turns.granted().stream()
                                .filter(member -> !unasked.contains(member.name()))
                                .toList(),
                        turns.refused()),
                yielding(holders(asking, line), line, turnsOf, unasked),
                alarms.stream().filter(now::isBefore).min(Instant::compareTo));
    }

    /** The nodes that need a dry run now: first those that are next in line, then those that are due to be asked again. */
    private List<ManagedNode> due(
            List<ManagedNode> asking,
            RolloutQueue line,
            Set<String> inQuestion,
            Function<RolloutQueue, RolloutScheduler> turnsOf,
            Instant now) {
        if (inQuestion.isEmpty()) {
            return List.of();
        }
        var turns = turnsOf.apply(line.without(names(holders(asking, line))));
        var due = new ArrayList<>(turns.granted().stream()
                .filter(member -> isOlder(member, FRESH, now))
                .toList());
        due.addAll(asking.stream()
                .filter(member -> isStalled(member) && line.of(member).canGo() && isOlder(member, FRESH, now))
                .toList());
        var pause = pauseAfterRefusal();
        asking.stream()
                .filter(member ->
                        dryRuns.containsKey(member.name()) && !line.of(member).canGo() && isOlder(member, pause, now))
                .sorted(Comparator.comparing(this::askedAt))
                .forEach(due::add);
        return due.stream().filter(member -> inQuestion.contains(member.name())).toList();
    }

    private DrainOutlook dryRun(ManagedNode member, Instant now) {
        var pods = cluster.pods(member.name());
        var evictable = drain(member, pods, null, now).evictable();
        return drain(member, pods, cluster.dryRunEvictions(member.name(), evictable), now)
                .outlook();
    }

    /** As few of the holders as let every node go that could. */
    private static Set<String> yielding(
            List<ManagedNode> holders,
            RolloutQueue line,
            Function<RolloutQueue, RolloutScheduler> turnsOf,
            Set<String> unasked) {
        if (holders.isEmpty()) {
            return Set.of();
        }
        Function<List<ManagedNode>, Integer> goers =
                without -> turnsOf.apply(line.without(names(without))).granted().stream()
                        .filter(member -> line.of(member).canGo() && !unasked.contains(member.name()))
                        .toList()
                        .size();
        int most = goers.apply(holders);
        int count = Math.min(holders.size(), Math.max(0, most - goers.apply(List.of())));
        while (goers.apply(holders.subList(0, count)) < most) {
            count++;
        }
        return names(holders.subList(0, count));
    }

    /** The nodes that have a slot and cannot use it now. Those that were asked to yield come first, then the last in line. */
    private static List<ManagedNode> holders(List<ManagedNode> asking, RolloutQueue line) {
        return asking.stream()
                .filter(member -> isDraining(member) && !line.of(member).canGo())
                .sorted(Comparator.<ManagedNode, Boolean>comparing(
                                member -> member.spec().deferral() == null)
                        .thenComparing(line.order().reversed()))
                .toList();
    }

    private boolean expectsIdleNode(List<ManagedNode> members, Instant now) {
        return now.isBefore(since.plus(FOR_IDLE_NODES))
                && members.stream()
                        .anyMatch(member -> member.report()
                                        .filter(report -> !revision.equals(report.revision()))
                                        .isPresent()
                                && member.selection().assignment().isPresent()
                                && member.condition(Condition.AGENT_READY)
                                        .filter(Condition::isTrue)
                                        .isPresent()
                                && !member.node().isHeld()
                                && cache.pods(member.name()).stream()
                                        .allMatch(pod -> pod.use() == PodView.Use.NONE || pod.pausable()));
    }

    private Duration pauseAfterRefusal() {
        long refused = dryRuns.values().stream()
                .filter(known -> !known.outlook.canGo())
                .count();
        return FRESH.multipliedBy(Math.max(1, refused / MAX_REPEATS));
    }

    private boolean isOlder(ManagedNode member, Duration age, Instant now) {
        return !now.isBefore(askedAt(member).plus(age));
    }

    private Instant askedAt(ManagedNode member) {
        var known = dryRuns.get(member.name());
        return known == null ? Instant.EPOCH : known.at;
    }

    /** Its own pass has met something that the cache may not show, such as a refusal. */
    private static boolean isStalled(ManagedNode member) {
        return isDraining(member)
                && member.condition(Condition.READY)
                        .map(ready -> Reason.of(ready.reason()))
                        .filter(reason ->
                                reason == Reason.DRAIN_BLOCKED || reason == Reason.WAITING_FOR_VIRTUAL_MACHINES)
                        .isPresent();
    }

    private static boolean isDraining(ManagedNode member) {
        var grant = member.spec().grant();
        return grant != null && !grant.cleared();
    }

    private static Set<String> names(List<ManagedNode> members) {
        return members.stream().map(ManagedNode::name).collect(Collectors.toSet());
    }

    private static Drain drain(
            ManagedNode member, List<PodView> pods, @Nullable Map<String, String> refusals, Instant now) {
        return new Drain(new NodeState(now, member, true, pods, false, refusals));
    }
}
