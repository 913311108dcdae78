package dev.gpunode.operator.metrics;

import io.prometheus.metrics.model.snapshots.CounterSnapshot;
import io.prometheus.metrics.model.snapshots.CounterSnapshot.CounterDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot.GaugeDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.Labels;
import io.prometheus.metrics.model.snapshots.MetricSnapshot;
import io.prometheus.metrics.model.snapshots.MetricSnapshots;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;

/** gpunode's metrics and their labels. docs/guides/monitoring.md lists them, with the maximum number of series. */
public enum Metric {
    LEADER("1 on the leader, which is the only replica that reports on the fleet."),
    HEAP_USED_BYTES("The operator's Java heap in use, including garbage."),
    HEAP_MAX_BYTES("The maximum size of the Java heap."),
    RECONCILIATIONS_TOTAL("Reconciles of all the operator's reconcilers.", "outcome"),
    POLICY_READY("1 if the policy is Ready at its current generation.", "policy"),
    POLICY_HALTED("1 if the policy's revision has failed on rollout.maxFailures nodes.", "policy"),
    POLICY_REPAIRS_HALTED("1 if more of the policy's nodes have faults than health.maxUnhealthy allows.", "policy"),
    POLICY_NODES("Nodes that the policy governs, or for which it conflicts with another policy.", "policy"),
    POLICY_UPDATED_NODES("Nodes that have applied the policy's revision.", "policy"),
    POLICY_FAILED_NODES("Nodes on which the policy's revision failed.", "policy"),
    NODES("GPU nodes, by the reason of their Ready condition.", "policy", "reason"),
    CHANGING_NODES("Nodes with a grant, the transition taint or a journal.", "policy"),
    PAUSED_NODES("Nodes with a paused gpu.deploy label.", "paused_by"),
    DRIVER_NODES("Nodes by the loaded NVIDIA driver, for the most common versions.", "version"),
    GPUS("GPUs that are present, by their applied workload.", "policy", "workload"),
    RECENT_TRANSITIONS("Transitions that ended in the last hour, without resets and reboots.", "policy", "outcome"),
    HEALTH_NODES("GPU nodes, by the reason of their GpuHealthy condition.", "policy", "reason"),
    QUARANTINED_NODES("Nodes that have the taint gpunode.dev/unhealthy, or whose DRA devices have it.", "policy"),
    FAULTY_DEVICES("GPUs and NVSwitches with an open fault, by the class of their worst fault.", "policy", "class"),
    RECENT_REPAIRS("Resets and reboots that began in the last 24 hours.", "policy", "purpose", "state"),
    NODE_WAITING_SECONDS("How long a node that is not Ready has had its reason.", "node", "policy", "reason"),
    NODE_PAUSED_LABELS("The number of paused gpu.deploy labels on a node.", "node", "paused_by"),
    NODE_GPU_MISSING("1 if a GPU is missing, has fallen off the bus or was replaced.", "node", "policy"),
    NODE_UNHEALTHY_SECONDS(
            "How long the GpuHealthy condition of a node has been False or Unknown.", "node", "policy", "reason");

    private final String help;
    private final String labels;

    Metric(String help, String... labels) {
        this.help = help;
        this.labels = String.join(",", labels);
    }

    /** One series. The label values are in the order of {@link #labels}. */
    public record Sample(Metric metric, List<String> labelValues, double value) {
        private Labels labels() {
            return Labels.of(metric.labels(), labelValues);
        }
    }

    public Sample of(double value, String... labelValues) {
        return new Sample(this, List.of(labelValues), value);
    }

    public String publicName() {
        return "gpunode_" + name().toLowerCase(Locale.ROOT);
    }

    public List<String> labels() {
        return labels.isEmpty() ? List.of() : List.of(labels.split(",", -1));
    }

    /** Converts samples to the form that a Prometheus collector returns. */
    public static MetricSnapshots snapshots(List<Sample> samples) {
        var snapshots = MetricSnapshots.builder();
        var byMetric = samples.stream().collect(Collectors.groupingBy(Sample::metric));
        byMetric.forEach((metric, own) -> snapshots.metricSnapshot(metric.snapshot(own)));
        return snapshots.build();
    }

    private MetricSnapshot snapshot(List<Sample> samples) {
        if (name().endsWith("_TOTAL")) {
            var name = publicName().replace("_total", "");
            var counter = CounterSnapshot.builder().name(name).help(help);
            samples.forEach(one -> counter.dataPoint(new CounterDataPointSnapshot(one.value, one.labels(), null, 0)));
            return counter.build();
        }
        var gauge = GaugeSnapshot.builder().name(publicName()).help(help);
        samples.forEach(each -> gauge.dataPoint(new GaugeDataPointSnapshot(each.value, each.labels(), null)));
        return gauge.build();
    }
}
