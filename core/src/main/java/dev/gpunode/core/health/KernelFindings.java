package dev.gpunode.core.health;

import dev.gpunode.api.policy.FaultClass;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What the kernel log of this boot has shown so far.
 *
 * @param logged each distinct finding with the sequence number of its latest record, in the order of those numbers
 * @param skipped the number of damaged records
 * @param problem why the log cannot be read
 */
public record KernelFindings(
        List<HealthReading.Numbered> logged,
        long skipped,
        @Nullable String problem) {
    public static final KernelFindings NONE = new KernelFindings(List.of(), 0, null);

    /** These Xids need not be faults, but nvidia-smi may show one after them. They are about memory and the recovery action. */
    private static final Set<String> HINTS = Set.of("63", "94", "154");

    public KernelFindings withProblem(@Nullable String newProblem) {
        return new KernelFindings(logged, skipped, newProblem);
    }

    /** Returns the sequence number of the last record that may have changed what nvidia-smi shows, or -1. */
    public long lastAlarm() {
        for (int i = logged.size() - 1; i >= 0; i--) {
            var finding = logged.get(i).finding();
            if (finding.faultClass() != FaultClass.IGNORE
                    || HINTS.contains(finding.key().code())) {
                return logged.get(i).number();
            }
        }
        return -1;
    }
}
