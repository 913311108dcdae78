package dev.gpunode.cli.fleet;

import dev.gpunode.api.Reason;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.text.Ages;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.cli.text.StyledText;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.nvidia.Nvidia;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** What {@code status} prints. */
public record FleetStatus(List<PolicyStatus> policies, List<NodeStatus> nodes) implements CommandResult {

    public static FleetStatus of(List<GpuNodePolicy> policies, List<ManagedNode> members) {
        return new FleetStatus(
                policies.stream().map(PolicyStatus::of).toList(),
                members.stream().map(NodeStatus::of).toList());
    }

    public boolean allReady() {
        return policies.stream().allMatch(PolicyStatus::ready) && nodes.stream().allMatch(NodeStatus::ready);
    }

    @Override
    public TextBuilder page(Instant now) {
        var page = new TextBuilder();
        if (!policies.isEmpty()) {
            page.table(
                    List.of("POLICY", "REVISION", "READY", "UPDATED", "WAITING", "FAILED", "STATE"),
                    policies.stream().map(FleetStatus::row).toList());
        }
        if (nodes.isEmpty()) {
            return page.gap()
                    .line(
                            "No GPU nodes. An agent starts on each node that a policy selects, or that has the label nvidia.com/gpu.present=true.");
        }
        page.gap()
                .table(
                        List.of("NODE", "POLICY", "STATE", "SINCE", "GPU", "DEVICE", "DRIVER", "USE"),
                        nodes.stream().flatMap(node -> rows(node, now).stream()).toList());
        nodes.stream()
                .filter(node -> !node.ready() && node.shownReason() != Reason.TRANSITIONING)
                .min(Comparator.comparing(node -> !node.reason().needsAdmin()))
                .ifPresent(node -> page.gap().line("For the cause and the remedy: kubectl gpunode why " + node.name()));
        return page;
    }

    /** One line for each node and policy that reads differently now, for {@code --watch}. */
    public TextBuilder changesSince(FleetStatus before, String time) {
        var page = new TextBuilder();
        var earlier = before.lines();
        var current = lines();
        current.forEach((subject, state) -> {
            if (!state.equals(earlier.get(subject))) {
                page.line(StyledText.plain(time + "  " + subject + "  "), state);
            }
        });
        earlier.keySet().stream()
                .filter(subject -> !current.containsKey(subject))
                .forEach(subject -> page.line(time + "  " + subject + "  gone"));
        return page;
    }

    private Map<String, StyledText> lines() {
        var lines = new LinkedHashMap<String, StyledText>();
        for (var node : nodes) {
            var drivers = node.gpus().stream()
                    .map(gpu -> driver(node, gpu))
                    .distinct()
                    .collect(Collectors.joining(", "));
            var detail = node.reason() == Reason.CONVERGED ? ", on " + drivers : "";
            lines.put("node/" + node.name(), StyledText.of(node.reason(), node.state().text() + detail));
        }
        policies.forEach(policy -> lines.put(
                "policy/" + policy.name(),
                StyledText.of(
                        policy.ready() ? Reason.CONVERGED : Reason.TRANSITIONING,
                        policy.progress() + " ready at revision " + Objects.toString(policy.revision(), "-")
                                + (policy.failedNodes() == 0 ? "" : ", " + policy.failedNodes() + " failed"))));
        return lines;
    }

    private static List<StyledText> row(PolicyStatus policy) {
        var cells = Stream.of(
                policy.name(),
                Objects.toString(policy.revision(), "-"),
                policy.progress(),
                String.valueOf(policy.updatedNodes()),
                String.valueOf(policy.waitingNodes()),
                String.valueOf(policy.failedNodes()));
        return Stream.concat(cells.map(StyledText::plain), Stream.of(StyledText.of(policy.reason())))
                .toList();
    }

    private static List<List<StyledText>> rows(NodeStatus node, Instant now) {
        var first = List.of(
                StyledText.plain(node.name()),
                StyledText.plain(Objects.toString(node.policy(), "-")),
                node.state(),
                StyledText.plain(Ages.of(node.since(), now)));
        var gpus = node.gpus().isEmpty()
                ? List.of(List.of("-", "-", "-", "-"))
                : node.gpus().stream()
                        .map(gpu -> List.of(
                                gpu.address().toString(),
                                gpu.deviceId().toString(),
                                driver(node, gpu),
                                gpu.wanted() == null
                                        ? Objects.toString(gpu.use(), "-")
                                        : (Objects.toString(gpu.use(), "") + " -> " + gpu.wanted()).strip()))
                        .toList();
        var rows = new ArrayList<List<StyledText>>();
        for (var gpu : gpus) {
            var left = rows.isEmpty() ? first : Collections.nCopies(first.size(), StyledText.plain(""));
            rows.add(Stream.concat(left.stream(), gpu.stream().map(StyledText::plain)).toList());
        }
        return rows;
    }

    private static String driver(NodeStatus node, NodeStatus.Gpu gpu) {
        if (gpu.driver() == null) {
            return gpu.missing() ? "MISSING" : "none";
        }
        return gpu.driver().equals(Nvidia.DRIVER) && node.driverVersion() != null
                ? gpu.driver() + " " + node.driverVersion()
                : gpu.driver();
    }
}
