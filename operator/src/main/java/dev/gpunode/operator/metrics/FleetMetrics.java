package dev.gpunode.operator.metrics;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.rollout.RolloutGate;
import dev.gpunode.operator.metrics.Metric.Sample;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The fleet's metrics. Their number does not grow with the fleet: a label's value is a policy's name, a constant, or one
 * of at most {@value #MOST_NAMED} nodes or versions. So no agent can add series by what it reports.
 *
 * @param members every Node, with or without GPUs
 */
public record FleetMetrics(List<GpuNodePolicy> policies, List<ManagedNode> members, Instant now) {
    /** For each trouble separately, so that a queue of waiting nodes cannot hide a broken one. */
    static final int MAX_NAMED = 20;

    private static final Duration RECENT = Duration.ofHours(1);
    private static final int LONGEST_VERSION = 32;

    public List<Sample> samples() {
        var gpuNodes =
                members.stream().filter(member -> member.gpuNode() != null).toList();
        return Stream.of(
                        policies.stream().flatMap(FleetMetrics::ofPolicy),
                        summed(gpuNodes.stream().flatMap(this::shares)),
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
        boolean ready = Condition.find(status.conditions(), Condition.READY)
                .filter(found -> found.isTrue()
                        && found.observedGeneration() == policy.getMetadata().getGeneration())
                .isPresent();
        return Stream.of(
                Metric.POLICY_READY.of(ready ? 1 : 0, policy.name()),
                Metric.POLICY_HALTED.of(RolloutGate.asPublished(policy).isHalted() ? 1 : 0, policy.name()),
                Metric.POLICY_NODES.of(status.nodes(), policy.name()),
                Metric.POLICY_UPDATED_NODES.of(status.updatedNodes(), policy.name()),
                Metric.POLICY_FAILED_NODES.of(status.failedNodes(), policy.name()));
    }

    /** What one node adds to its policy's counts. */
    private Stream<Sample> shares(ManagedNode member) {
        var policy = policyOf(member);
        var shares = new ArrayList<Sample>();
        shares.add(Metric.NODES.of(1, policy, reasonOf(member).toString()));
        shares.add(Metric.CHANGING_NODES.of(member.isInTransition() ? 1 : 0, policy));
        member.report().ifPresent(report -> {
            report.gpus().forEach(gpu -> shares.add(Metric.GPUS.of(1, policy, spelt(workloadOf(gpu, report)))));
            report.history().stream()
                    .filter(past -> past.endedAt().isAfter(now.minus(RECENT)))
                    .forEach(past -> shares.add(Metric.RECENT_TRANSITIONS.of(1, policy, spelt(past.outcome()))));
        });
        return shares.stream();
    }

    private static Stream<Sample> drivers(List<ManagedNode> gpuNodes) {
        var each = gpuNodes.stream()
                .flatMap(member -> member.report().map(AgentReport::driverVersion).stream())
                .map(version -> Metric.DRIVER_NODES.of(1, Messages.clip(version, LONGEST_VERSION)));
        return summed(each)
                .sorted(Comparator.comparingDouble(Sample::value)
                        .reversed()
                        .thenComparing(sample -> sample.labelValues().get(0)))
                .limit(MAX_NAMED);
    }

    private Stream<Sample> waiting(List<ManagedNode> gpuNodes) {
        var byReason = gpuNodes.stream()
                .filter(member -> member.condition(Condition.READY)
                        .filter(Condition::isTrue)
                        .isEmpty())
                .collect(Collectors.groupingBy(FleetMetrics::reasonOf));
        return byReason.values().stream()
                .flatMap(this::longestFirst)
                .map(member -> Metric.NODE_WAITING_SECONDS.of(
                        (double)
                                Math.max(0, Duration.between(since(member), now).toSeconds()),
                        member.name(),
                        policyOf(member),
                        reasonOf(member).toString()));
    }

    /** Read from the blockers, since another trouble may be the node's reason. */
    private Stream<Sample> missingGpus(List<ManagedNode> gpuNodes) {
        var affected = gpuNodes.stream()
                .filter(member -> member.report().stream()
                        .flatMap(report -> report.blockers().stream())
                        .anyMatch(blocker -> blocker.reason() == Reason.DEVICE_MISSING))
                .toList();
        return longestFirst(affected).map(member -> Metric.NODE_GPU_MISSING.of(1, member.name(), policyOf(member)));
    }

    /** Read from the labels, so that a pause shows with no policy, no agent and no journal. */
    private Stream<Sample> pauses(String by, UnaryOperator<Map<String, String>> paused) {
        var affected = members.stream()
                .filter(member -> !paused.apply(member.node().labels()).isEmpty())
                .toList();
        return Stream.concat(
                Stream.of(Metric.PAUSED_NODES.of(affected.size(), by)),
                longestFirst(affected)
                        .map(member -> Metric.NODE_PAUSED_LABELS.of(
                                paused.apply(member.node().labels()).size(), member.name(), by)));
    }

    private Stream<ManagedNode> longestFirst(List<ManagedNode> affected) {
        return affected.stream()
                .sorted(Comparator.comparing(this::since).thenComparing(ManagedNode::name))
                .limit(MAX_NAMED);
    }

    private Instant since(ManagedNode member) {
        return Optional.ofNullable(member.gpuNode())
                .map(gpuNode -> gpuNode.getStatus().since())
                .orElse(now);
    }

    private static Stream<Sample> summed(Stream<Sample> shares) {
        var sums = shares.collect(
                Collectors.toMap(share -> Map.entry(share.metric(), share.labelValues()), Sample::value, Double::sum));
        return sums.entrySet().stream()
                .map(sum -> new Sample(sum.getKey().getKey(), sum.getKey().getValue(), sum.getValue()));
    }

    private static String policyOf(ManagedNode member) {
        return Objects.requireNonNullElse(member.spec().policy(), "");
    }

    private static Reason reasonOf(ManagedNode member) {
        return member.condition(Condition.READY)
                .map(ready -> Reason.of(ready.reason()))
                .orElse(Reason.WAITING_FOR_AGENT);
    }

    private static Workload workloadOf(GpuInfo gpu, AgentReport report) {
        return Stream.ofNullable(report.applied())
                .flatMap(applied -> applied.cards().stream())
                .filter(card ->
                        card.address().equals(gpu.address()) && card.deviceId().equals(gpu.deviceId()))
                .map(ResolvedTarget.Card::workload)
                .findFirst()
                .orElse(Workload.UNMANAGED);
    }

    /** As the resources spell it: ROLLED_BACK is RolledBack. */
    private static String spelt(Enum<?> constant) {
        return Stream.of(constant.name().split("_", -1))
                .map(word -> word.charAt(0) + word.substring(1).toLowerCase(Locale.ROOT))
                .collect(Collectors.joining());
    }
}
