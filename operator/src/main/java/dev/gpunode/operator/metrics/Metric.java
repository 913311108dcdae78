package dev.gpunode.operator.metrics;

import java.util.List;
import java.util.Locale;

/** Every metric, with its labels. docs/guides/monitoring.md lists them, with the bound on their series. */
public enum Metric {
    LEADER("1 on the replica that leads, which alone reports on the fleet."),
    HEAP_USED_BYTES("The operator's Java heap in use, garbage included."),
    HEAP_MAX_BYTES("The most that the heap may grow to."),
    RECONCILIATIONS_TOTAL("Passes of the operator's reconcilers.", "outcome"),

    POLICY_READY("1 if the policy is Ready at its current generation.", "policy"),
    POLICY_HALTED("1 if its revision has failed on rollout.maxFailures nodes.", "policy"),
    POLICY_NODES("Nodes that it governs, or ties for.", "policy"),
    POLICY_UPDATED_NODES("Nodes that have applied its revision.", "policy"),
    POLICY_FAILED_NODES("Nodes on which its revision failed.", "policy"),

    NODES("GPU nodes, by the reason of their Ready condition.", "policy", "reason"),
    CHANGING_NODES("Nodes with a grant, the transition taint or a journal.", "policy"),
    PAUSED_NODES("Nodes with a paused gpu.deploy label.", "paused_by"),
    DRIVER_NODES("Nodes by the NVIDIA driver that is loaded, for the commonest versions.", "version"),
    GPUS("GPUs that are present, by their applied workload.", "policy", "workload"),
    RECENT_TRANSITIONS("Transitions that ended in the last hour.", "policy", "outcome"),

    NODE_WAITING_SECONDS("For how long a node that is not Ready has had its reason.", "node", "policy", "reason"),
    NODE_PAUSED_LABELS("A node's paused gpu.deploy labels.", "node", "paused_by"),
    NODE_GPU_MISSING("1 if a GPU is gone, off the bus or replaced.", "node", "policy");

    private final String help;
    private final String labels;

    Metric(String help, String... labels) {
        this.help = help;
        this.labels = String.join(",", labels);
    }

    /** One series. The values are those of {@link #labels}, in order. */
    public record Sample(Metric metric, List<String> labelValues, double value) {}

    public Sample of(double value, String... labelValues) {
        return new Sample(this, List.of(labelValues), value);
    }

    public String publicName() {
        return "gpunode_" + name().toLowerCase(Locale.ROOT);
    }

    public List<String> labels() {
        return labels.isEmpty() ? List.of() : List.of(labels.split(",", -1));
    }

    String help() {
        return help;
    }

    boolean isCounter() {
        return name().endsWith("_TOTAL");
    }
}
