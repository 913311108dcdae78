package dev.gpunode.core.health;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.node.HealthReport;
import dev.gpunode.api.node.RepairAttempt;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * What the agent stores about the health of its host, so that a restart neither repeats nor forgets a fault.
 *
 * @param position null if it is unknown which events have been handled. All events that exist then count as old
 * @param notices the findings that caused no action
 * @param pluginRestarted see {@link HealthReport#pluginRestarted}
 * @param cleared the last value of the annotation that clears the faults
 * @param savedAt when a change of this state last caused a write
 * @param notCarriedOut the IDs of the attempts that failed before the GPU was reset or the host was rebooted
 */
public record HealthState(
        String bootId,
        @Nullable Position position,
        List<Fault> faults,
        List<Fault> notices,
        List<RepairAttempt> repairs,
        boolean pluginRestarted,
        @Nullable String cleared,
        long skippedRecords,
        Instant savedAt,
        List<String> notCarriedOut) {
    /** How long the agent waits before it tries again, so that a temporary cause can pass. */
    public static final Duration RETRY_DELAY = Duration.ofMinutes(10);

    /** The limit for a reboot or a rollback that health.maxRepairs does not limit. */
    public static final int MAX_TRIES = 3;

    /**
     * How far the events of this boot have been handled.
     *
     * @param sequence the number of the last record of the kernel log that had a finding
     * @param counters the value of each error counter, by its device and code
     */
    public record Position(long sequence, Map<String, Long> counters) {
        static final Position START = new Position(-1, Map.of());
    }

    /**
     * Rebuilds the state of a host that has stored none. A report without any finding shows that no event has been handled yet.
     * Without a report, gpunode is new on the host, and someone may have repaired what the log shows.
     */
    public static HealthState rebuild(@Nullable HealthReport report, String bootId, @Nullable String cleared) {
        var known = Objects.requireNonNullElse(report, HealthReport.BLANK);
        boolean sawNothing = report != null
                && cleared == null
                && known.faults().isEmpty()
                && known.notices().isEmpty()
                && known.repairs().isEmpty();
        return new HealthState(
                bootId,
                sawNothing ? Position.START : null,
                known.faults(),
                known.notices(),
                known.repairs(),
                known.pluginRestarted() != null,
                cleared,
                0,
                Instant.EPOCH,
                List.of());
    }

    public List<Fault> faultsOf(PciAddress device) {
        return faults.stream().filter(fault -> fault.device().equals(device)).toList();
    }

    public HealthState withPluginRestarted() {
        return new HealthState(
                bootId, position, faults, notices, repairs, true, cleared, skippedRecords, savedAt, notCarriedOut);
    }

    public HealthState withSavedAt(Instant time) {
        return new HealthState(
                bootId,
                position,
                faults,
                notices,
                repairs,
                pluginRestarted,
                cleared,
                skippedRecords,
                time,
                notCarriedOut);
    }

    public boolean wasCarriedOut(RepairAttempt attempt) {
        return !notCarriedOut.contains(attempt.id());
    }

    /** Whether a reboot may be tried again after these attempts. One that has happened is never repeated. */
    public boolean mayTryAgain(List<RepairAttempt> earlier, Instant now) {
        return earlier.size() < MAX_TRIES
                && earlier.stream()
                        .allMatch(attempt -> !wasCarriedOut(attempt)
                                && now.isAfter(attempt.startedAt().plus(RETRY_DELAY)));
    }

    /** Ends the faults which only say that a device did not return to service after its repair. That repair has succeeded after all. */
    public HealthState withDevicesInService(Predicate<PciAddress> serves) {
        var ended = faults.stream()
                .filter(fault -> fault.source() == Fault.Origin.REPAIR
                        && faultsOf(fault.device()).size() == 1
                        && serves.test(fault.device()))
                .toList();
        if (ended.isEmpty()) {
            return this;
        }
        var left = faults.stream().filter(fault -> !ended.contains(fault)).toList();
        var updated = new ArrayList<>(repairs);
        for (var fault : ended) {
            var last = repairs.stream()
                    .filter(attempt -> attempt.devices().contains(fault.device()))
                    .reduce((earlier, later) -> later);
            last.filter(attempt -> left.stream().map(Fault::device).noneMatch(attempt.devices()::contains))
                    .ifPresent(attempt ->
                            updated.set(repairs.indexOf(attempt), attempt.with(RepairAttempt.State.SUCCEEDED, null)));
        }
        return new HealthState(
                bootId,
                position,
                left,
                notices,
                updated,
                pluginRestarted && !left.isEmpty(),
                cleared,
                skippedRecords,
                savedAt,
                notCarriedOut);
    }

    /** Whether the two differ in something that decisions read. Such a change is stored at once. */
    public boolean differsUrgentlyFrom(HealthState other) {
        return !faults.equals(other.faults)
                || !repairs.equals(other.repairs)
                || pluginRestarted != other.pluginRestarted
                || !Objects.equals(cleared, other.cleared);
    }
}
