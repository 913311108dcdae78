package dev.gpunode.operator.metrics;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.WireNames;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.api.node.HealthReport;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.cluster.DeviceTaints;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.rollout.RolloutGate;
import dev.gpunode.core.status.ReadyConditions;
import dev.gpunode.operator.metrics.Metric.Sample;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import java.util.function.ToIntFunction;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Computes the fleet's metrics. The number of series does not grow with the fleet. A label's value is a policy's name, a
 * constant, or one of at most {@value #MAX_NAMED} nodes or versions, so an agent's report cannot add series.
 *
 * @param nodes every Node, with or without GPUs
 */
public record FleetMetrics(List<GpuNodePolicy> policies, List<ManagedNode> nodes, Instant now) {
    /** The limit applies to each reason separately, so that a queue of waiting nodes cannot hide a broken one. */
    static final int MAX_NAMED = 20;

    private static final Duration RECENT = Duration.ofHours(1);
    private static final Duration REPAIR_PERIOD = Duration.ofHours(24);
    private static final int MAX_VERSION_LENGTH = 32;

    public List<Sample> samples() {
        var gpuNodes = nodes.stream().filter(node -> node.gpuNode() != null).toList();
        return Stream.of(
                        policies.stream().flatMap(FleetMetrics::ofPolicy),
                        policies.stream().map(this::breakerOf),
                        summed(gpuNodes.stream().flatMap(this::countsOf)),
                        summed(gpuNodes.stream().flatMap(this::healthCountsOf)),
                        unhealthy(gpuNodes),
                        drivers(gpuNodes),
                        waiting(gpuNodes),
                        missingGpus(gpuNodes),
                        pauses("gpunode", LabelPause::ours),
                        pauses("other", LabelPause::foreign))
                .flatMap(Function.identity())
                .toList();
    }

    private static Stream<Sample> ofPolicy(GpuNodePolicy policy) {
        var status = policy.getStatus();
        return Stream.of(
                Metric.POLICY_READY.of(ReadyConditions.isReady(policy) ? 1 : 0, policy.name()),
                Metric.POLICY_HALTED.of(RolloutGate.asPublished(policy).isHalted() ? 1 : 0, policy.name()),
                Metric.POLICY_NODES.of(status.nodes(), policy.name()),
                Metric.POLICY_UPDATED_NODES.of(status.updatedNodes(), policy.name()),
                Metric.POLICY_FAILED_NODES.of(status.failedNodes(), policy.name()));
    }

    /** Returns what one node adds to the counts of its policy. */
    private Stream<Sample> countsOf(ManagedNode node) {
        var policy = policyOf(node);
        var counts = new ArrayList<Sample>();
        counts.add(Metric.NODES.of(1, policy, reasonOf(node)));
        counts.add(Metric.CHANGING_NODES.of(node.isInTransition() ? 1 : 0, policy));
        for (var gpu : node.report().map(AgentReport::gpus).orElse(List.of())) {
            counts.add(Metric.GPUS.of(1, policy, WireNames.of(workloadOf(gpu, node))));
        }
        for (var past : node.changes()) {
            if (past.endedAt().isAfter(now.minus(RECENT))) {
                counts.add(Metric.RECENT_TRANSITIONS.of(1, policy, WireNames.of(outcomeOf(past))));
            }
        }
        return counts.stream();
    }

    /** The rollback after a failed soak is a transition of its own, whose success means that the change was undone. */
    private static PastTransition.Outcome outcomeOf(PastTransition past) {
        if (past.purpose() != Purpose.ROLLBACK || past.outcome() == PastTransition.Outcome.ABANDONED) {
            return past.outcome();
        }
        return past.outcome() == PastTransition.Outcome.SUCCEEDED
                ? PastTransition.Outcome.ROLLED_BACK
                : PastTransition.Outcome.ROLLBACK_FAILED;
    }

    private Sample breakerOf(GpuNodePolicy policy) {
        boolean open = FleetSummary.of(nodes).under(policy).breakerOf(policy).isOpen();
        return Metric.POLICY_REPAIRS_HALTED.of(open ? 1 : 0, policy.name());
    }

    /** The code of a fault is not a label, because an agent can report any code. */
    private Stream<Sample> healthCountsOf(ManagedNode node) {
        var policy = policyOf(node);
        var health = node.health().orElse(HealthReport.BLANK);
        var counts = new ArrayList<Sample>();
        counts.add(Metric.HEALTH_NODES.of(1, policy, healthReasonOf(node)));
        boolean quarantined = node.node().isQuarantined()
                || !DeviceTaints.recordedOn(node.node()).isEmpty();
        counts.add(Metric.QUARANTINED_NODES.of(quarantined ? 1 : 0, policy));
        var worst = health.faults().stream()
                .collect(Collectors.toMap(
                        Fault::device, Fault::faultClass, (one, other) -> one.compareTo(other) > 0 ? one : other));
        worst.values().forEach(faultClass -> counts.add(Metric.FAULTY_DEVICES.of(1, policy, WireNames.of(faultClass))));
        for (var attempt : health.repairs()) {
            if (attempt.startedAt().isAfter(now.minus(REPAIR_PERIOD))) {
                counts.add(Metric.RECENT_REPAIRS.of(
                        1, policy, WireNames.of(attempt.purpose()), WireNames.of(attempt.state())));
            }
        }
        return counts.stream();
    }

    private Stream<Sample> unhealthy(List<ManagedNode> gpuNodes) {
        var affected = gpuNodes.stream()
                .filter(node -> node.failing(Condition.GPU_HEALTHY).isPresent());
        var byReason = affected.collect(Collectors.groupingBy(FleetMetrics::healthReasonOf));
        var oldestFirst = Comparator.comparing(FleetMetrics::unhealthySince).thenComparing(ManagedNode::name);
        return byReason.values().stream()
                .flatMap(group -> group.stream().sorted(oldestFirst).limit(MAX_NAMED))
                .map(node -> Metric.NODE_UNHEALTHY_SECONDS.of(
                        secondsSince(unhealthySince(node)), node.name(), policyOf(node), healthReasonOf(node)));
    }

    private static Instant unhealthySince(ManagedNode node) {
        return node.condition(Condition.GPU_HEALTHY).orElseThrow().lastTransitionTime();
    }

    private double secondsSince(Instant time) {
        return (double) Math.max(0, time.until(now, ChronoUnit.SECONDS));
    }

    private static Stream<Sample> drivers(List<ManagedNode> gpuNodes) {
        var each = gpuNodes.stream()
                .flatMap(node -> node.report().map(AgentReport::driverVersion).stream())
                .map(version -> Metric.DRIVER_NODES.of(1, Messages.clip(version, MAX_VERSION_LENGTH)));
        var byCount = Comparator.comparingDouble(Sample::value).reversed();
        return summed(each)
                .sorted(byCount.thenComparing(sample -> sample.labelValues().get(0)))
                .limit(MAX_NAMED);
    }

    private Stream<Sample> waiting(List<ManagedNode> gpuNodes) {
        var notReady = gpuNodes.stream()
                .filter(it -> it.condition(Condition.READY).stream().noneMatch(Condition::isTrue));
        var byReason = notReady.collect(Collectors.groupingBy(FleetMetrics::reasonOf));
        var named = byReason.values().stream().flatMap(group -> longestWaiting(group.stream()));
        return named.map(node ->
                Metric.NODE_WAITING_SECONDS.of(secondsSince(since(node)), node.name(), policyOf(node), reasonOf(node)));
    }

    /** This reads the blockers, because the node's reason may be another problem. */
    private Stream<Sample> missingGpus(List<ManagedNode> gpuNodes) {
        var affected =
                gpuNodes.stream().filter(node -> node.reports(report -> report.hasBlocker(Reason.DEVICE_MISSING)));
        return longestWaiting(affected).map(node -> Metric.NODE_GPU_MISSING.of(1, node.name(), policyOf(node)));
    }

    /** This reads the labels, so that a pause also shows on a node that has no policy, agent or journal. */
    private Stream<Sample> pauses(String by, UnaryOperator<Map<String, String>> paused) {
        ToIntFunction<ManagedNode> count =
                node -> paused.apply(node.node().labels()).size();
        var affected = nodes.stream().filter(node -> count.applyAsInt(node) > 0).toList();
        var named = longestWaiting(affected.stream())
                .map(node -> Metric.NODE_PAUSED_LABELS.of(count.applyAsInt(node), node.name(), by));
        return Stream.concat(Stream.of(Metric.PAUSED_NODES.of(affected.size(), by)), named);
    }

    private Stream<ManagedNode> longestWaiting(Stream<ManagedNode> affected) {
        return affected.sorted(Comparator.comparing(this::since).thenComparing(ManagedNode::name))
                .limit(MAX_NAMED);
    }

    private Instant since(ManagedNode node) {
        return Objects.requireNonNullElse(node.status().since(), now);
    }

    private static Stream<Sample> summed(Stream<Sample> counts) {
        var sums = counts.collect(
                Collectors.toMap(count -> Map.entry(count.metric(), count.labelValues()), Sample::value, Double::sum));
        return sums.entrySet().stream()
                .map(sum -> new Sample(sum.getKey().getKey(), sum.getKey().getValue(), sum.getValue()));
    }

    private static String policyOf(ManagedNode node) {
        return Objects.requireNonNullElse(node.spec().policy(), "");
    }

    private static String reasonOf(ManagedNode node) {
        return reasonIn(node, Condition.READY);
    }

    private static String healthReasonOf(ManagedNode node) {
        return reasonIn(node, Condition.GPU_HEALTHY);
    }

    private static String reasonIn(ManagedNode node, String conditionType) {
        var reason = node.condition(conditionType).map(found -> Reason.of(found.reason()));
        return reason.orElse(Reason.WAITING_FOR_AGENT).toString();
    }

    private static Workload workloadOf(GpuInfo gpu, ManagedNode node) {
        for (var card : node.applied().map(ResolvedTarget::cards).orElse(List.of())) {
            if (card.address().equals(gpu.address()) && card.deviceId().equals(gpu.deviceId())) {
                return card.workload();
            }
        }
        return Workload.UNMANAGED;
    }
}
