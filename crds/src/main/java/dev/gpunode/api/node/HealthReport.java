package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.hardware.PciAddress;
import io.fabric8.generator.annotation.Required;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What an agent knows about the health of its GPUs. It is an empty object for a node that has had no fault. */
@JsonInclude(JsonInclude.Include.NON_EMPTY)
public record HealthReport(
        @JsonPropertyDescription("The open faults, oldest first.")
        List<Fault> faults,

        @JsonPropertyDescription(
                "The latest findings of this boot that caused no action, such as an application's Xid or an unknown one. Each is listed once, however often it recurs.")
        List<Fault> notices,

        @JsonPropertyDescription(
                "The resets and reboots of the last 24 hours, oldest first. Those of a device that still has a fault are kept for longer.")
        List<RepairAttempt> repairs,

        @JsonPropertyDescription(
                "Why gpunode cannot repair any of the open faults. It is set only if health.action is Repair.")
        @Nullable
        String needsService,

        @JsonPropertyDescription(
                "True if gpunode restarts the device plugin, or has done so, while a GPU has a fault. The plugin would offer that GPU again, so the node is quarantined whatever health.action is.")
        @Nullable
        Boolean pluginRestarted,

        @JsonPropertyDescription(
                "The revision that the node has changed to, until it has stayed healthy for rollout.soak.")
        @Nullable
        Soaking soak,

        @JsonPropertyDescription("Why the kernel log cannot be read. Xids are not detected while this is set.")
        @Nullable
        String logProblem,

        @JsonPropertyDescription(
                "The number of damaged records of the kernel log that the agent has skipped since it started.")
        @Nullable
        Long skippedRecords) {

    public static final HealthReport BLANK =
            new HealthReport(List.of(), List.of(), List.of(), null, null, null, null, null);

    public record Soaking(
            @Required @JsonPropertyDescription("The revision.")
            String revision,

            @JsonPropertyDescription("The fault that has failed the revision, if the node is its canary.") @Nullable
            String failure) {}

    public HealthReport {
        faults = Objects.requireNonNullElse(faults, List.of());
        notices = Objects.requireNonNullElse(notices, List.of());
        repairs = Objects.requireNonNullElse(repairs, List.of());
    }

    /** Returns the repair that is under way. A reboot that has another purpose is no repair. */
    public Optional<RepairAttempt> openRepair() {
        return repairs.stream()
                .filter(it -> it.purpose().repairs() && !it.hasEnded())
                .findFirst();
    }

    /** A device counts as faulty until its repair has been verified. */
    public List<PciAddress> faultyDevices() {
        var repaired = openRepair().stream().flatMap(repair -> repair.devices().stream());
        return Stream.concat(faults.stream().map(Fault::device), repaired)
                .distinct()
                .sorted()
                .toList();
    }

    public boolean hasFaults() {
        return !faults.isEmpty() || openRepair().isPresent();
    }
}
