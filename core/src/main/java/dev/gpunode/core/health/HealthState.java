package dev.gpunode.core.health;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.node.HealthReport;
import dev.gpunode.api.node.RepairAttempt;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * What the agent stores about the health of its host, so that a restart neither repeats nor forgets a fault.
 *
 * @param position null if it is unknown which events have been handled. All events that exist then count as old
 * @param notices the findings that caused no action
 * @param pluginRestarted see {@link HealthReport#pluginRestarted}
 * @param cleared the last value of the annotation that clears the faults
 * @param savedAt when a change of this state last caused a write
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
        Instant savedAt) {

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
                Instant.EPOCH);
    }

    public List<Fault> faultsOf(PciAddress device) {
        return faults.stream().filter(fault -> fault.device().equals(device)).toList();
    }

    public HealthState withPluginRestarted() {
        return new HealthState(bootId, position, faults, notices, repairs, true, cleared, skippedRecords, savedAt);
    }

    public HealthState withSavedAt(Instant time) {
        return new HealthState(
                bootId, position, faults, notices, repairs, pluginRestarted, cleared, skippedRecords, time);
    }

    /** Whether the two differ in something that decisions read. Such a change is stored at once. */
    public boolean differsUrgentlyFrom(HealthState other) {
        return !faults.equals(other.faults)
                || !repairs.equals(other.repairs)
                || pluginRestarted != other.pluginRestarted
                || !Objects.equals(cleared, other.cleared);
    }
}
