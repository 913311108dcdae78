package dev.gpunode.cli.fleet;

import dev.gpunode.api.Reason;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.cli.text.StyledText;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.core.fleet.ManagedNode;
import java.time.Instant;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The result of {@code status}. */
public record FleetStatus(List<PolicyStatus> policies, List<NodeStatus> nodes) implements CommandResult {
    public static FleetStatus of(List<GpuNodePolicy> policies, List<ManagedNode> nodes, Instant now) {
        return new FleetStatus(
                policies.stream().map(PolicyStatus::of).toList(),
                nodes.stream().map(node -> NodeStatus.of(node, now)).toList());
    }

    public boolean allReady() {
        return policies.stream().allMatch(PolicyStatus::ready) && nodes.stream().allMatch(NodeStatus::ready);
    }

    @Override
    public void describe(TextBuilder text, Instant now) {
        if (!policies.isEmpty()) {
            var rows = policies.stream().map(PolicyStatus::row).toList();
            text.table("POLICY REVISION READY UPDATED WAITING FAILED STATE", rows)
                    .gap();
        }
        if (nodes.isEmpty()) {
            text.line(
                    "No GPU nodes. An agent starts on each node on which discovery finds a GPU, that a policy selects,"
                            + " or that has the label nvidia.com/gpu.present=true.");
            return;
        }
        var rows = nodes.stream().flatMap(node -> node.rows(now).stream()).toList();
        text.table("NODE POLICY STATE SINCE GPU DEVICE DRIVER USE MODEL", rows);
        nodes.stream()
                .filter(node -> !node.ready() && node.displayedReason() != Reason.TRANSITIONING)
                .min(Comparator.comparing(node -> !node.reason().needsAdmin()))
                .ifPresent(node -> text.gap().line("For the cause and the remedy: kubectl gpunode why " + node.name()));
    }

    /** For {@code --watch}: one line for each node and policy whose summary has changed. */
    public TextBuilder changesSince(FleetStatus before, String time) {
        var text = new TextBuilder();
        var earlier = before.summaries();
        summaries().forEach((subject, summary) -> {
            if (!summary.equals(earlier.remove(subject))) {
                text.line(time + "  " + subject + "  ", summary);
            }
        });
        earlier.keySet().forEach(subject -> text.line(time + "  " + subject + "  gone"));
        return text;
    }

    private Map<String, StyledText> summaries() {
        var summaries = new LinkedHashMap<String, StyledText>();
        nodes.forEach(node -> summaries.put("node/" + node.name(), node.summary()));
        policies.forEach(policy -> summaries.put("policy/" + policy.name(), policy.summary()));
        return summaries;
    }
}
