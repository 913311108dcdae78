package dev.gpunode.cli.fleet;

import com.fasterxml.jackson.annotation.JsonInclude;
import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.node.HealthReport;
import dev.gpunode.api.node.Purpose;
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
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The state of one node and its GPUs.
 *
 * @param phase the phase of the node's transition in words, or null if none has started
 * @param since when the node got its reason
 * @param purpose what the open or requested transition is for, unless that is the assigned revision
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
        List<Gpu> gpus,
        @Nullable Purpose purpose,
        boolean quarantined,
        boolean soaking) {

    private static final Set<Reason> WAITS_FOR_GRANT =
            Set.of(Reason.WAITING_FOR_BUDGET, Reason.AWAITING_APPROVAL, Reason.OUTSIDE_WINDOW);

    /**
     * A GPU that is present, or that is missing from the node.
     *
     * @param model the name of its model, if the PCI ID database has one
     * @param use the workload that was last applied to it
     * @param wanted the workload that its policy asks for, if that is different
     * @param faults the names of its open faults
     * @param draDevices the names under which the DRA driver has published it
     */
    public record Gpu(
            PciAddress address,
            DeviceId deviceId,
            @Nullable String driver,
            boolean missing,
            @Nullable String use,
            @Nullable String wanted,
            @Nullable String model,
            @JsonInclude(JsonInclude.Include.NON_EMPTY) List<String> faults,
            @Nullable List<String> draDevices) {
        private @Nullable String describeUse() {
            var change = wanted == null ? "" : " -> " + wanted;
            var text = (Objects.toString(use, "")
                            + change
                            + (faults.isEmpty() ? "" : " (" + Messages.some(faults) + ")"))
                    .strip();
            return text.isEmpty() ? null : text;
        }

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
                gpusOf(node),
                purposeOf(node),
                HealthStatus.hasQuarantine(node),
                node.isSoaking());
    }

    private static @Nullable Purpose purposeOf(ManagedNode node) {
        var open = node.node()
                .journal()
                .readable()
                .map(journal -> journal.purpose() == null && journal.rebootFrom() != null
                        ? Purpose.REBOOT_FOR_CHANGE
                        : journal.purpose());
        return open.or(() -> node.request().map(DisruptionRequest::purpose)).orElse(null);
    }

    static String describe(Purpose purpose) {
        return switch (purpose) {
            case RESET -> "a reset";
            case REBOOT_TO_REPAIR, REBOOT_ON_REQUEST, REBOOT_FOR_CHANGE -> "a reboot";
            case ROLLBACK -> "a rollback";
        };
    }

    private static List<String> faultsOf(ManagedNode node, PciAddress device) {
        var faults = node.health().map(HealthReport::faults).orElse(List.of());
        return faults.stream()
                .filter(fault -> fault.device().equals(device))
                .map(Fault::name)
                .toList();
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
            var use = card.flatMap(found -> node.applied().map(target -> WorkloadText.of(found, target)))
                    .orElse(null);
            var next = assignment == null || upToDate
                    ? use
                    : WorkloadText.of(
                            assignment.target().useOf(gpu.address(), gpus.size(), gpu.deviceId()), assignment);
            var wanted = Objects.equals(next, use) ? null : next;
            gpus.add(new Gpu(
                    gpu.address(),
                    gpu.deviceId(),
                    gpu.driver(),
                    false,
                    use,
                    wanted,
                    gpu.model(),
                    faultsOf(node, gpu.address()),
                    gpu.draDevices()));
        }
        for (var card : unmatched) {
            var sibling = gpus.stream()
                    .filter(gpu -> gpu.deviceId.equals(card.deviceId()))
                    .findFirst();
            var model = sibling.map(Gpu::model).orElse(null);
            var use = WorkloadText.of(card, Objects.requireNonNull(applied));
            gpus.add(new Gpu(
                    card.address(),
                    card.deviceId(),
                    null,
                    true,
                    use,
                    null,
                    model,
                    faultsOf(node, card.address()),
                    null));
        }
        gpus.sort(Comparator.comparing(Gpu::address));
        return gpus;
    }

    /** The operator writes a grant just before it updates the condition, so the condition may still report a wait. */
    Reason displayedReason() {
        return phase != null && WAITS_FOR_GRANT.contains(reason) ? Reason.TRANSITIONING : reason;
    }

    private String state() {
        var details = Stream.of(
                        phase,
                        purpose == null ? null : "for " + describe(purpose),
                        quarantined ? "quarantined" : null,
                        soaking ? "soaking" : null)
                .filter(Objects::nonNull)
                .collect(Collectors.joining(", "));
        return displayedReason() + (details.isEmpty() ? "" : " (" + details + ")");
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
            var use = gpu.describeUse();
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
