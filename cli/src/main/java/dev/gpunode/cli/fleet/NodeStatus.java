package dev.gpunode.cli.fleet;

import dev.gpunode.api.Reason;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.cli.text.Ages;
import dev.gpunode.cli.text.StyledText;
import dev.gpunode.cli.text.TextBuilder.Row;
import dev.gpunode.core.cluster.Phase;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.node.NodeReasons;
import dev.gpunode.core.nvidia.Nvidia;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The state of one node and its GPUs.
 *
 * @param phase the phase of the node's transition in words, or null if none has started
 * @param since when the node got its reason
 */
public record NodeStatus(
        String name,
        @Nullable String policy,
        boolean ready,
        Reason reason,
        @Nullable String phase,
        String message,
        @Nullable Instant since,
        @Nullable String driverVersion,
        List<Gpu> gpus) {

    private static final Set<Reason> WAITS_FOR_GRANT =
            Set.of(Reason.WAITING_FOR_BUDGET, Reason.AWAITING_APPROVAL, Reason.OUTSIDE_WINDOW);

    /**
     * A GPU that is present, or that is missing from the node.
     *
     * @param model the name of its model, if the PCI ID database has one
     * @param use the workload that was last applied to it
     * @param wanted the workload that its policy asks for, if that is different
     */
    public record Gpu(
            PciAddress address,
            DeviceId deviceId,
            @Nullable String driver,
            boolean missing,
            @Nullable String use,
            @Nullable String wanted,
            @Nullable String model) {
        private String modelOrId() {
            return Objects.toString(model, deviceId.toString());
        }
    }

    static NodeStatus of(ManagedNode node, Instant now) {
        var current = NodeReasons.current(node, List.of(), now);
        return new NodeStatus(
                node.name(),
                node.spec().policy(),
                NodeReasons.isReady(node),
                current.reason(),
                describe(node.phase()),
                current.message(),
                node.status().since(),
                node.report().map(AgentReport::driverVersion).orElse(null),
                gpusOf(node));
    }

    /** These words are part of the JSON output. */
    static @Nullable String describe(Phase phase) {
        return switch (phase) {
            case IDLE, REQUESTED -> null;
            case DRAINING -> "draining";
            case DRAINED, PAUSING -> "pausing operands";
            case ACTING, RESTORING -> "changing the host";
            case ROLLING_BACK -> "rolling back";
            case RELEASING -> "releasing";
        };
    }

    static List<Gpu> gpusOf(ManagedNode node) {
        var applied = node.applied().orElse(null);
        var assignment = node.spec().assignment();
        boolean upToDate =
                assignment == null || (applied != null && applied.revision().equals(assignment.revision()));
        var unmatched = new ArrayList<>(applied == null ? List.<ResolvedTarget.Card>of() : applied.cards());
        var gpus = new ArrayList<Gpu>();
        for (var gpu : node.report().map(AgentReport::gpus).orElse(List.of())) {
            var card = unmatched.stream()
                    .filter(each -> each.address().equals(gpu.address())
                            && each.deviceId().equals(gpu.deviceId()))
                    .findFirst();
            card.ifPresent(unmatched::remove);
            var use = card.map(WorkloadText::of).orElse(null);
            var next = assignment == null || upToDate
                    ? use
                    : WorkloadText.of(assignment.target().useOf(gpu.address(), gpus.size(), gpu.deviceId()));
            var wanted = Objects.equals(next, use) ? null : next;
            gpus.add(new Gpu(gpu.address(), gpu.deviceId(), gpu.driver(), false, use, wanted, gpu.model()));
        }
        for (var card : unmatched) {
            var sibling = gpus.stream()
                    .filter(gpu -> gpu.deviceId.equals(card.deviceId()))
                    .findFirst();
            var model = sibling.map(Gpu::model).orElse(null);
            gpus.add(new Gpu(card.address(), card.deviceId(), null, true, WorkloadText.of(card), null, model));
        }
        gpus.sort(Comparator.comparing(Gpu::address));
        return gpus;
    }

    /** The operator writes a grant just before it updates the condition, so the condition may still report a wait. */
    Reason displayedReason() {
        return phase != null && WAITS_FOR_GRANT.contains(reason) ? Reason.TRANSITIONING : reason;
    }

    private String state() {
        return displayedReason() + (phase == null ? "" : " (" + phase + ")");
    }

    StyledText summary() {
        var drivers = gpus.stream().map(this::driverOf).distinct().collect(Collectors.joining(", "));
        return StyledText.of(reason, reason == Reason.CONVERGED ? state() + ", on " + drivers : state());
    }

    /** One row for each GPU. Only the first row describes the node. */
    List<Row> rows(Instant now) {
        var state = StyledText.of(displayedReason(), state());
        var age = Ages.of(since, now);
        var rows = new ArrayList<Row>();
        for (var gpu : gpus) {
            var use = gpu.wanted == null ? gpu.use : (Objects.toString(gpu.use, "") + " -> " + gpu.wanted).strip();
            rows.add(
                    rows.isEmpty()
                            ? Row.of(
                                    name,
                                    policy,
                                    state,
                                    age,
                                    gpu.address,
                                    gpu.deviceId,
                                    driverOf(gpu),
                                    use,
                                    gpu.modelOrId())
                            : Row.of("", "", "", "", gpu.address, gpu.deviceId, driverOf(gpu), use, gpu.modelOrId()));
        }
        return rows.isEmpty() ? List.of(Row.of(name, policy, state, age, "-", "-", "-", "-", "-")) : rows;
    }

    private String driverOf(Gpu gpu) {
        if (gpu.driver == null) {
            return gpu.missing ? "MISSING" : "none";
        }
        boolean versioned = gpu.driver.equals(Nvidia.DRIVER) && driverVersion != null;
        return versioned ? gpu.driver + " " + driverVersion : gpu.driver;
    }
}
