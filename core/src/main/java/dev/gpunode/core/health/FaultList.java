package dev.gpunode.core.health;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.policy.FaultClass;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;

/** The open faults and the notices while one reading is applied. Both lists are limited, whatever the log contains. */
final class FaultList {
    private static final int MAX_FAULTS_PER_DEVICE = 6;
    private static final int MAX_NOTICES = 16;

    private final List<Fault> faults;
    private final List<Fault> notices;
    private final Map<String, FaultClass> xids;
    private final Instant now;

    /** The policy's overrides apply to the faults that are open already. */
    FaultList(HealthState state, Map<String, FaultClass> xids, Instant now) {
        this.xids = xids;
        this.now = now;
        faults = new ArrayList<>(state.faults());
        notices = new ArrayList<>(state.notices());
        faults.replaceAll(fault -> fault.withClass(classOf(Finding.Key.of(fault), fault.faultClass())));
        close(fault -> fault.faultClass() == FaultClass.IGNORE);
    }

    /**
     * Opens a fault, unless the device has it already. A device that has many faults gets another only if that needs a
     * stronger repair.
     */
    void raise(Finding finding) {
        var faultClass = classOf(finding.key(), finding.faultClass());
        if (faultClass == FaultClass.IGNORE) {
            note(finding);
            return;
        }
        var own = faults.stream()
                .filter(fault -> fault.device().equals(finding.key().device()))
                .toList();
        var covering = own.stream()
                .filter(fault -> fault.faultClass().compareTo(faultClass) >= 0)
                .map(Finding.Key::of)
                .toList();
        if (!covering.contains(finding.key()) && (own.size() < MAX_FAULTS_PER_DEVICE || covering.isEmpty())) {
            close(fault -> Finding.Key.of(fault).equals(finding.key()));
            faults.add(finding.asFault(faultClass, now));
        }
    }

    /**
     * Raises a finding that every reading repeats. It never pushes another out of the notices, or they would change
     * with each reading.
     */
    void raisePresent(Finding finding) {
        if (finding.faultClass() != FaultClass.IGNORE || notices.size() < MAX_NOTICES) {
            raise(finding);
        }
    }

    /** Records a finding that causes no action. */
    void note(Finding finding) {
        if (notices.stream().map(Finding.Key::of).noneMatch(finding.key()::equals)) {
            notices.add(finding.asFault(FaultClass.IGNORE, now));
        }
    }

    void close(Predicate<Fault> which) {
        faults.removeIf(which);
    }

    void forgetNotices() {
        notices.clear();
    }

    boolean hasFaultOn(PciAddress device) {
        return faults.stream().anyMatch(fault -> fault.device().equals(device));
    }

    List<Fault> faults() {
        return List.copyOf(faults);
    }

    List<Fault> notices() {
        return List.copyOf(notices.subList(Math.max(0, notices.size() - MAX_NOTICES), notices.size()));
    }

    private FaultClass classOf(Finding.Key key, FaultClass usual) {
        return key.source() == Fault.Origin.XID ? xids.getOrDefault(key.code(), usual) : usual;
    }
}
