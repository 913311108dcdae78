package dev.gpunode.core.health;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.core.host.Fabric;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/**
 * The findings in a series of answers from nvidia-smi.
 *
 * @param suspected since when each transient condition has held in every answer
 */
public record SmiFindings(List<Finding> present, Set<Finding.Key> absent, Map<Finding.Key, Instant> suspected) {
    public static final SmiFindings NONE = new SmiFindings(List.of(), Set.of(), Map.of());

    /** How long a transient condition must last. Fabric Manager needs minutes to train the links of a large board. */
    static final Duration GRACE_PERIOD = Duration.ofMinutes(5);

    /** Returns the findings after the next answers. */
    public SmiFindings next(Map<PciAddress, SmiAnswer> answers, Fabric.Manager manager, Instant now) {
        var nowPresent = new ArrayList<Finding>();
        var nowAbsent = new HashSet<Finding.Key>();
        var nowSuspected = new HashMap<Finding.Key, Instant>();
        new TreeMap<>(answers)
                .forEach((gpu, answer) -> new TreeMap<>(answer.conditions()).forEach((condition, holds) -> {
                    var finding = condition.on(gpu);
                    if (!holds) {
                        nowAbsent.add(finding.key());
                    } else if (condition == SmiCondition.FABRIC_NOT_READY && manager != Fabric.Manager.RUNNING) {
                        // No GPU joins the fabric without Fabric Manager, whose absence has its own message.
                        if (manager != Fabric.Manager.UNKNOWN) {
                            nowAbsent.add(finding.key());
                        }
                    } else if (condition.mayBeTransient()) {
                        var since = suspected.getOrDefault(finding.key(), now);
                        nowSuspected.put(finding.key(), since);
                        if (!now.isBefore(since.plus(GRACE_PERIOD))) {
                            nowPresent.add(finding);
                        }
                    } else {
                        nowPresent.add(finding);
                    }
                }));
        return new SmiFindings(nowPresent, nowAbsent, nowSuspected);
    }

    /** Whether a fault may be about to begin or to end. */
    public boolean showsTrouble() {
        return !suspected.isEmpty()
                || present.stream()
                        .map(Finding::faultClass)
                        .anyMatch(it -> it == FaultClass.RESET || it == FaultClass.REBOOT);
    }
}
