package dev.gpunode.cli.fleet;

import dev.gpunode.api.Messages;
import dev.gpunode.api.WireNames;
import dev.gpunode.api.node.RepairAttempt;
import dev.gpunode.cli.text.Ages;
import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.cli.text.StyledText;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.cli.text.TextBuilder.Row;
import dev.gpunode.core.fleet.ManagedNode;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import java.util.function.BiFunction;
import java.util.function.Function;

/** The result of {@code health}. */
public record FleetHealth(List<HealthStatus> nodes) implements CommandResult {
    /** Applications cause notices on many nodes, so the text shows only as many as two nodes can have. */
    private static final int MAX_NOTICES = 32;

    public static FleetHealth of(List<ManagedNode> nodes) {
        return new FleetHealth(nodes.stream().map(HealthStatus::of).toList());
    }

    /** A node whose health is unknown does not count as healthy. */
    public boolean allHealthy() {
        return nodes.stream().allMatch(node -> node.state() == HealthStatus.State.HEALTHY);
    }

    @Override
    public void describe(TextBuilder text, Instant now) {
        if (nodes.isEmpty()) {
            text.line("No GPU nodes.");
            return;
        }
        text.table(
                "NODE POLICY ACTION HEALTH QUARANTINED",
                nodes.stream().map(HealthStatus::row).toList());
        section(
                text,
                "Open faults:",
                "NODE DEVICE FAULT CLASS AGE DESCRIPTION",
                rows(
                        HealthStatus::faults,
                        (node, fault) -> Row.of(
                                node,
                                fault.device(),
                                fault.name(),
                                WireNames.of(fault.faultClass()),
                                Ages.of(fault.since(), now),
                                fault.description())));
        section(
                text,
                "Recent resets and reboots:",
                "NODE DEVICES PURPOSE STATE AGE CAUSE",
                rows(HealthStatus::repairs, (node, attempt) -> row(node, attempt, now)));
        var notices = rows(
                HealthStatus::notices,
                (node, notice) -> Row.of(
                        node, notice.device(), notice.name(), Ages.of(notice.since(), now), notice.description()));
        section(
                text,
                "Notices, which cause no action:",
                "NODE DEVICE NOTICE AGE DESCRIPTION",
                notices.stream().limit(MAX_NOTICES).toList());
        if (notices.size() > MAX_NOTICES) {
            text.line("There are " + (notices.size() - MAX_NOTICES) + " more. Name a node to see all of its notices.");
        }
        nodes.forEach(node -> node.remarks().forEach(remark -> text.gap().sentences("", remark)));
    }

    private <T> List<Row> rows(Function<HealthStatus, List<T>> items, BiFunction<String, T, Row> row) {
        return nodes.stream()
                .flatMap(node -> items.apply(node).stream().map(item -> row.apply(node.name(), item)))
                .toList();
    }

    private static Row row(String node, RepairAttempt attempt, Instant now) {
        var devices = attempt.devices().isEmpty() ? null : Messages.some(attempt.devices());
        return Row.of(
                node,
                devices,
                WireNames.of(attempt.purpose()),
                WireNames.of(attempt.state()),
                Ages.of(attempt.startedAt(), now),
                Objects.toString(attempt.cause(), ""));
    }

    private static void section(TextBuilder text, String heading, String header, List<Row> rows) {
        if (!rows.isEmpty()) {
            text.gap().line(StyledText.bold(heading)).table(header, rows);
        }
    }
}
