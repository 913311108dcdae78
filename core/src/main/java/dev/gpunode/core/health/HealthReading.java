package dev.gpunode.core.health;

import dev.gpunode.api.hardware.PciAddress;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What a host shows about the health of its devices. It has no memory of what was handled: {@link HealthState} has that.
 *
 * @param logged each distinct finding in this boot's kernel log, with the sequence number of its latest record
 * @param counted each error counter that is above zero, with its value
 * @param present the findings that are true now
 * @param absent the findings that are known to be false now. One that is in neither collection is unknown
 * @param logProblem why the kernel log cannot be read
 * @param receipt the result of the last reset in this boot
 * @param nvLinks whether a GPU has an active NVLink. It is known only for GPUs whose reset depends on that
 * @param awaitsSmi true until nvidia-smi has been asked about the GPUs as they are since the last write or change of the driver
 */
public record HealthReading(
        List<Numbered> logged,
        List<Numbered> counted,
        List<Finding> present,
        Set<Finding.Key> absent,
        long skippedRecords,
        @Nullable String logProblem,
        @Nullable ResetReceipt receipt,
        Map<PciAddress, Boolean> nvLinks,
        boolean awaitsSmi) {

    public static final HealthReading NOTHING =
            new HealthReading(List.of(), List.of(), List.of(), Set.of(), 0, null, null, Map.of(), false);

    /** A finding with a number that grows each time that it recurs. */
    public record Numbered(Finding finding, long number) {}

    /**
     * The process that resets a GPU leaves this on the host, because it may outlive the agent.
     *
     * @param id the id of the journal
     */
    public record ResetReceipt(String id, @Nullable String error) {
        public static final String PATH = "run/gpunode/reset.receipt";
    }
}
