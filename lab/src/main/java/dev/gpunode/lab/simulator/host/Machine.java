package dev.gpunode.lab.simulator.host;

import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;

/**
 * The state that persists across a reboot: the hardware, unplugged cards, lasting faults, installed units and stored MIG
 * modes.
 */
public final class Machine {
    private record Probe(String driver, String address) {}

    private final Set<String> detachedSlots = new HashSet<>();
    private final Map<Probe, Errno> probeFailures = new HashMap<>();
    private final Map<String, HostProcess> units = new HashMap<>();
    private final Set<String> storedMigModes = new HashSet<>();
    private final Map<String, Defect> defects = new TreeMap<>();
    private final Map<String, Integer> resets = new TreeMap<>();
    private RebootOutcome rebootOutcome = RebootOutcome.RETURNS;
    private Hardware hardware;
    private Duration functionDelay = Duration.ofMillis(300);
    private boolean smiLies;
    private int sriovFailures;
    private int nextPid = 1000;

    public Machine(Hardware hardware) {
        this.hardware = hardware;
    }

    /** The hardware that the next boot finds. */
    public Hardware hardware() {
        return hardware;
    }

    public void replaceHardware(Hardware next) {
        hardware = next;
    }

    /** Sets what the driver's probe of that device returns. {@link Errno#OK} removes the fault. */
    public void setProbeResult(String driver, String address, Errno result) {
        probeFailures.put(new Probe(driver, address), result);
    }

    /** While set, {@code nvidia-smi} reports each MIG change and reset as done, and does nothing. */
    public void setSmiLies(boolean lies) {
        smiLies = lies;
    }

    /** Makes this many further changes by {@code sriov-manage} fail, although it exits with 0. */
    public void failSriovManage(int times) {
        sriovFailures = times;
    }

    /** How long a vGPU manager's container waits before it enables the virtual functions. */
    public void setFunctionDelay(Duration delay) {
        functionDelay = delay;
    }

    public void setRebootOutcome(RebootOutcome outcome) {
        rebootOutcome = outcome;
    }

    RebootOutcome rebootOutcome() {
        return rebootOutcome;
    }

    /** A GPU keeps the defect that is hardest to cure. */
    void addDefect(Defect defect) {
        if (defect.cure() != Cure.NOT_NEEDED) {
            defects.merge(
                    defect.xid().address(), defect, (old, next) -> old.cure().compareTo(next.cure()) > 0 ? old : next);
        }
    }

    Optional<Defect> defectOf(String address) {
        return Optional.ofNullable(defects.get(address));
    }

    Map<String, Defect> defects() {
        return Collections.unmodifiableMap(defects);
    }

    void cure(String address, Cure given) {
        defectOf(address)
                .filter(defect -> defect.cure().compareTo(given) <= 0)
                .ifPresent(defect -> defects.remove(address));
    }

    void cureAll(Cure given) {
        List.copyOf(defects.keySet()).forEach(address -> cure(address, given));
    }

    void countReset(String address) {
        resets.merge(address, 1, Integer::sum);
    }

    int resetsOf(String address) {
        return resets.getOrDefault(address, 0);
    }

    Duration functionDelay() {
        return functionDelay;
    }

    boolean smiLies() {
        return smiLies;
    }

    boolean takeSriovFailure() {
        boolean fails = sriovFailures > 0;
        sriovFailures -= fails ? 1 : 0;
        return fails;
    }

    boolean storedMigMode(String address) {
        return storedMigModes.contains(address);
    }

    void storeMigMode(String address, boolean on) {
        if (on) {
            storedMigModes.add(address);
        } else {
            storedMigModes.remove(address);
        }
    }

    Errno probeResult(String driver, String address) {
        return probeFailures.getOrDefault(new Probe(driver, address), Errno.OK);
    }

    void detach(String address) {
        detachedSlots.add(PciFunction.slot(address));
    }

    boolean isDetached(String address) {
        return detachedSlots.contains(PciFunction.slot(address));
    }

    void attach(String address) {
        detachedSlots.remove(PciFunction.slot(address));
    }

    List<PciFunction> pluggedIn(List<PciFunction> functions) {
        return functions.stream()
                .filter(function -> !isDetached(function.address()))
                .toList();
    }

    /** No pid is used twice, so that one from before a reboot cannot end a later process. */
    int nextPid() {
        return nextPid++;
    }

    void continuePidsAt(int pid) {
        nextPid = pid;
    }

    void installUnit(String unit, HostProcess process) {
        units.put(unit, process);
    }

    Optional<HostProcess> unit(String unit) {
        return Optional.ofNullable(units.get(unit));
    }
}
