package dev.gpunode.cli.fleet;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonProperty;
import dev.gpunode.api.Condition;
import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WireNames;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.node.HealthReport;
import dev.gpunode.api.node.RepairAttempt;
import dev.gpunode.api.policy.Health;
import dev.gpunode.cli.text.StyledText;
import dev.gpunode.cli.text.TextBuilder.Row;
import dev.gpunode.core.cluster.DeviceTaints;
import dev.gpunode.core.fleet.ManagedNode;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The health of one node's GPUs.
 *
 * @param quarantined whether the node or some of its devices have the quarantine taint
 * @param taintedDevices the DRA devices that are quarantined while the rest of the node is not
 * @param soak the revision under which the node must still stay healthy for rollout.soak
 * @param logProblem why the agent cannot read the kernel log
 * @param skippedRecords how many damaged records of the kernel log the agent has skipped
 */
public record HealthStatus(
        String name,
        @Nullable String policy,
        Health.Action action,
        State state,
        Reason reason,
        String message,
        boolean quarantined,
        @JsonInclude(JsonInclude.Include.NON_EMPTY) List<String> taintedDevices,
        List<Fault> faults,
        List<RepairAttempt> repairs,
        List<Fault> notices,
        HealthReport.@Nullable Soaking soak,
        @Nullable String logProblem,
        long skippedRecords) {

    public enum State {
        @JsonProperty("Healthy")
        HEALTHY,
        @JsonProperty("Faulty")
        FAULTY,
        /** No fault is known, but the agent could have missed one. */
        @JsonProperty("Unknown")
        UNKNOWN
    }

    static HealthStatus of(ManagedNode node) {
        var health = node.health().orElse(HealthReport.BLANK);
        var unknown = whyUnknown(node);
        var state = health.hasFaults() ? State.FAULTY : unknown.isPresent() ? State.UNKNOWN : State.HEALTHY;
        var found = fault(node).or(() -> unknown).orElse(StatusReason.of(Reason.NO_GPU_FAULT, "No GPU has a fault."));
        return new HealthStatus(
                node.name(),
                node.spec().policy(),
                node.policy().map(Health::of).orElse(Health.DEFAULT).action(),
                state,
                found.reason(),
                found.message(),
                hasQuarantine(node),
                node.node().isQuarantined() ? List.of() : DeviceTaints.recordedOn(node.node()),
                health.faults(),
                health.repairs(),
                health.notices(),
                health.soak(),
                health.logProblem(),
                Objects.requireNonNullElse(health.skippedRecords(), 0L));
    }

    static boolean hasQuarantine(ManagedNode node) {
        return node.node().isQuarantined()
                || !DeviceTaints.recordedOn(node.node()).isEmpty();
    }

    /** Present while the agent reports a fault. The operator's condition follows the report, so it may still be missing. */
    static Optional<StatusReason> fault(ManagedNode node) {
        return node.health()
                .filter(HealthReport::hasFaults)
                .map(health -> node.failing(Condition.GPU_HEALTHY)
                        .filter(published -> published.reason() != Reason.HOST_UNREADABLE)
                        .orElse(StatusReason.of(
                                Reason.GPU_UNHEALTHY,
                                "Device " + Messages.some(health.faultyDevices()) + " of node " + node.name()
                                        + " has a fault.")));
    }

    /** Present while the agent cannot read the kernel log. */
    static Optional<StatusReason> unreadableLog(ManagedNode node) {
        return node.health()
                .map(HealthReport::logProblem)
                .map(problem -> StatusReason.of(Reason.HOST_UNREADABLE, unreadableLog(node.name(), problem)));
    }

    private static String unreadableLog(String node, String problem) {
        return "The agent on node " + node + " cannot read the kernel log, so it detects no Xid: " + problem;
    }

    private static Optional<StatusReason> whyUnknown(ManagedNode node) {
        var name = node.name();
        if (!node.isAgentReady()
                || !node.reports(report -> report.bootId().equals(node.node().bootId()))) {
            var message =
                    "The health of node %s is unknown, because it has no current report from its agent. See: kubectl gpunode why %s";
            return Optional.of(StatusReason.of(
                    node.isAgentLost() ? Reason.AGENT_LOST : Reason.WAITING_FOR_AGENT, message.formatted(name, name)));
        }
        if (node.health().isEmpty()) {
            var message =
                    "The agent on node %s does not look for faults. It is of an earlier release, or gpunode is leaving the node.";
            return Optional.of(StatusReason.of(Reason.WAITING_FOR_AGENT, message.formatted(name)));
        }
        return unreadableLog(node);
    }

    Row row() {
        var shown = switch (state) {
            case HEALTHY -> new StyledText("Healthy", StyledText.Style.GOOD);
            case FAULTY -> StyledText.of(reason, reason.toString());
            case UNKNOWN -> new StyledText("Unknown", StyledText.Style.WAITING);
        };
        return Row.of(
                name,
                policy,
                WireNames.of(action),
                shown,
                !taintedDevices.isEmpty() ? "only " + Messages.some(taintedDevices) : quarantined ? "yes" : "no");
    }

    /** What the tables do not show. */
    List<String> remarks() {
        var remarks = new ArrayList<String>();
        if (state != State.HEALTHY) {
            remarks.add(message);
        }
        if (logProblem != null && reason != Reason.HOST_UNREADABLE) {
            remarks.add(unreadableLog(name, logProblem));
        }
        if (soak != null) {
            remarks.add(
                    soak.failure() == null
                            ? "Node " + name + " has changed to revision " + soak.revision()
                                    + ", and must stay healthy for spec.rollout.soak."
                            : "Revision " + soak.revision() + " has failed on node " + name + ". " + soak.failure());
        }
        if (skippedRecords > 0) {
            remarks.add("The agent on node " + name + " has skipped " + Messages.count(skippedRecords, "damaged record")
                    + " of the kernel log.");
        }
        return remarks;
    }
}
